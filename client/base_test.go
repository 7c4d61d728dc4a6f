package client_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/diff"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/rpc"
)

func (c *rawCall) sendVersioned(version diff.Version, difference bool, body []byte) {
	keys := header.Envelope{Stamped: true, Version: version, Difference: difference}
	_, _ = c.Write(append(keys.AppendTo(c.header(), 0), body...))
}

func TestADoubtfulDifferenceIsFollowedByTheWholeReply(t *testing.T) {
	state := func(index uint64) []byte { return encoded(getReplyAt(index)) }
	for name, body := range map[string][]byte{
		"sound":        encoded(diff.Make(state(3), nil, 0)),
		"other bytes":  encoded(diff.Make(state(4), nil, 0)),
		"past the end": encoded([]byte{0, 100, 100}),
		"not a string": encoded(7),
	} {
		wiretest.Bubble(t, func(t *testing.T) {
			var bases []uint64
			s := newRawServer(t, func(c *rawCall) {
				index := max(c.index+1, 2)
				if bases = append(bases, c.base); c.base == 0 {
					c.sendVersioned(diff.VersionOf(state(index)), false, state(index))
				} else {
					c.sendVersioned(diff.VersionOf(state(index)), true, body)
				}
			})
			start := time.Now()
			for update, err := range client.Watch(t.Context(), dialling(t, s.Listener), get, getRequest{}) {
				require.NoError(t, err, name)
				if update.Reply.Index > 2 {
					assert.EqualValues(t, 3, update.Reply.Index, name)
					break
				}
			}
			want := []uint64{0, diff.VersionOf(state(2)).Digest, 0}
			if name == "sound" {
				want = want[:2]
			}
			assert.Equal(t, want, bases, name)
			assert.Zero(t, time.Since(start), name)
		})
	}
}

func getReplyAt(index uint64) map[string]any { return map[string]any{"Index": index} }

func TestADifferenceThatWasNotAskedForIsAnError(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		s := newRawServer(t, func(c *rawCall) { c.sendVersioned(diff.Version{}, true, encoded(getReplyAt(2))) })
		_, err := client.Call(t.Context(), dialling(t, s.Listener), get, getRequest{})
		assert.ErrorIs(t, err, rpc.ErrMalformed)
	})
}
