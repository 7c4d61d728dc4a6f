package transport

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/rpc"
)

// Consul 2.0.4 closes a stream that is idle for 5 s, and a write that races the close would be in doubt.
func TestIdleStreamsAreClosedBeforeConsulWould(t *testing.T) {
	for product, want := range map[rpc.Dialect]int{rpc.Consul: 1, rpc.Nomad: 0} {
		wiretest.Bubble(t, func(t *testing.T) {
			closed := make(chan struct{}, 1)
			c := connect(t, keepAlive, func(p peer) {
				p.serve(func(f frame, _ []byte) {
					p.acknowledge(f)
					if f.hasBody() {
						_, _ = p.Write(append(frame{stream: f.stream, length: uint32(len(emptyReply()))}.append(nil), emptyReply()...))
					} else if f.flags&flagFIN != 0 {
						closed <- struct{}{}
					}
				})
			})
			synctest.Wait()
			c.spec, _ = dialect.Of(product)
			_, err := call(t.Context(), c, 1)
			require.NoError(t, err)

			time.Sleep(time.Second + 900*time.Millisecond)
			synctest.Wait()
			assert.Empty(t, closed, "it is kept for the next call at first")
			time.Sleep(2 * time.Second)
			synctest.Wait()
			assert.Len(t, closed, want)
		})
	}
}
