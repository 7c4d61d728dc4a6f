package client_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

// slowToDecode stands in for the seconds that a huge reply can take.
type slowToDecode struct{}

func (slowToDecode) MarshalBinary() ([]byte, error) { return nil, nil }

func (*slowToDecode) UnmarshalBinary([]byte) error {
	time.Sleep(10 * time.Second)
	return nil
}

func TestTheContextEndsACallThatIsDecodingALargeReply(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		raw := newRawServer(t, func(call *rawCall) { call.reply(map[string]any{"Data": make([]byte, 2<<20)}) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()

		r := timed(ctx, dialling(t, raw.Listener), rpc.Read[getRequest, struct{ Data slowToDecode }](get.Name()), getRequest{})

		assert.ErrorIs(t, r.err, context.DeadlineExceeded)
		assert.Equal(t, time.Second, r.took)
		time.Sleep(10 * time.Second)
		synctest.Wait()
	})
}

// BenchmarkLargeReply counts the server's time and memory too, as it is in the same process.
func BenchmarkLargeReply(b *testing.B) {
	for _, megabytes := range []int{10, 100} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			reply := &getReply{Values: slices.Repeat([]string{fmt.Sprintf("%097d", 0)}, megabytes*10_000)}
			srv := must(server.New(server.Config{}))
			defer srv.Close()
			server.Handle(srv, get, func(context.Context, *getRequest) (*getReply, error) { return reply, nil })
			listener := must(net.Listen("tcp", "127.0.0.1:0"))
			go srv.Serve(listener) //nolint:errcheck // it ends with srv.Close
			c := must(client.New(client.Config{Servers: []string{listener.Addr().String()}}))
			defer c.Close()

			b.ReportAllocs()
			b.SetBytes(int64(megabytes) * 1e6)
			for b.Loop() {
				got, err := client.Call(b.Context(), c, get, getRequest{})
				require.NoError(b, err)
				require.Len(b, got.Values, len(reply.Values))
			}
		})
	}
}
