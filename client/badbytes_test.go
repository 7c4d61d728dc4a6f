package client_test

import (
	"bytes"
	"context"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/rig/observe"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

var rawPoll = getRequest{Options: query.Options{MinQueryIndex: 2, MaxQueryTime: time.Minute}}

func TestABadReplyFailsItsOwnCallOnly(t *testing.T) {
	field := func(name string, value ...byte) []byte { return slices.Concat([]byte{0x81}, encoded(name), value) }
	body := func(b []byte) func(*rawCall) { return func(c *rawCall) { c.send(b...) } }
	whole := func(b []byte) func(*rawCall) { return func(c *rawCall) { _, _ = c.Write(b) } }
	cases := map[string]struct {
		answer func(*rawCall)
		want   error
		names  string
	}{
		"a byte that msgpack never uses": {body([]byte{0xc1}), rpc.ErrMalformed, ""},
		"a string that claims 4 GiB":     {body(field("X", 0xdb, 0xff, 0xff, 0xff, 0xff)), rpc.ErrTooLarge, ""},
		"an extension that claims 4 GiB": {body(field("X", 0xc9, 0xff, 0xff, 0xff, 0xff, 0xff)), rpc.ErrTooLarge, ""},
		"an array that claims 4 billion": {body(field("Values", 0xdd, 0xff, 0xff, 0xff, 0xff)), rpc.ErrTooLarge, ""},
		"endless nesting":                {body(field("X", bytes.Repeat([]byte{0x91}, 1<<20)...)), rpc.ErrTooLarge, ""},
		"more than MaxReplyBytes":        {body(field("X", encoded(strings.Repeat("x", 3<<20))...)), rpc.ErrTooLarge, ""},
		"a field of another type":        {body(field("Values", 0x91, 0x07)), rpc.ErrMalformed, "Values[0]"},
		"a header that is no map":        {whole([]byte{0x07, 0x80}), rpc.ErrMalformed, ""},
		"a header that claims 4 GiB":     {whole(field("Error", 0xdb, 0xff, 0xff, 0xff, 0xff)), rpc.ErrTooLarge, ""},
		"another request's reply":        {whole(append(header.AppendReply(nil, 99, "", ""), 0x80)), rpc.ErrMalformed, "99"},
	}
	for name, bad := range cases {
		t.Run(name, func(t *testing.T) {
			wiretest.Bubble(t, func(t *testing.T) {
				server := newRawServer(t, func(call *rawCall) {
					if call.token == "bad" {
						bad.answer(call)
					} else {
						call.parkThenReply()
					}
				})
				c := dialling(t, server.Listener, func(c *client.Config) { c.MaxReplyBytes = 2 << 20 })
				neighbour := background(t.Context(), c, get, rawPoll)

				var r result[getReply]
				allocated := observe.Allocated(func() { r = timed(t.Context(), c, get, getRequest{AuthToken: "bad"}) })

				assert.ErrorIs(t, r.err, bad.want)
				assert.ErrorContains(t, r.err, bad.names)
				assert.Zero(t, r.took)
				assert.Less(t, allocated, int64(32<<20))
				assert.NoError(t, timed(t.Context(), c, get, getRequest{}).err)
				assertPunctual(t, rawPoll, neighbour())
				assert.EqualValues(t, 1, server.conns.Load())
			})
		})
	}
}

func TestUnknownFieldsAreIgnoredAndStreamsAreReused(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		server := newRawServer(t, func(call *rawCall) {
			call.reply(map[string]any{"Index": 7, "Novel": map[string]any{"a": []int{1}}, "Values": []string{"v"}})
		})
		c := dialling(t, server.Listener)
		for range 100 {
			reply, err := client.Call(t.Context(), c, get, getRequest{})
			require.NoError(t, err)
			require.Equal(t, &getReply{query.Meta{Index: 7}, []string{"v"}}, reply)
		}
		assert.LessOrEqual(t, server.opened.Load(), int32(2), "one for the calls, one to ask who leads")
	})
}

func TestEachAttemptGetsAFreshReply(t *testing.T) {
	firstAnswers := map[string]func(*rawCall){
		"unchanged": func(c *rawCall) { c.reply(map[string]any{"Index": 2, "Values": []string{"old"}}) },
		"cut off": func(c *rawCall) {
			c.send(slices.Concat([]byte{0x82}, encoded("Values"), encoded([]string{"old"}))...)
			c.Close()
		},
		"followed by stray bytes": func(c *rawCall) { c.send(append(encoded(map[string]any{"Index": 2}), 0xc1)...) },
	}
	for name, first := range firstAnswers {
		t.Run(name, func(t *testing.T) {
			wiretest.Bubble(t, func(t *testing.T) {
				var calls atomic.Int32
				server := newRawServer(t, func(call *rawCall) {
					if calls.Add(1) == 1 {
						first(call)
					} else {
						call.reply(map[string]any{"Index": 3})
					}
				})
				reply, err := client.Call(t.Context(), dialling(t, server.Listener), get, rawPoll)
				require.NoError(t, err)
				assert.Equal(t, &getReply{Meta: query.Meta{Index: 3}}, reply)
			})
		})
	}
}

func TestAReplyThatStopsHalfwayDoesNotHangTheCall(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		c := dialling(t, newRawServer(t, func(call *rawCall) { call.send(0x81) }).Listener)

		poll, read := timed(t.Context(), c, get, rawPoll), timed(t.Context(), c, get, getRequest{})

		assert.ErrorIs(t, poll.err, rpc.ErrUnavailable)
		assert.Equal(t, time.Minute+grace, poll.took)
		assert.ErrorIs(t, read.err, rpc.ErrUnavailable)
		assert.Equal(t, timeout, read.took)
	})
}

// slowConn delivers 10 KB a second.
type slowConn struct{ net.Conn }

func (c slowConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p[:min(len(p), 1000)])
	time.Sleep(time.Duration(n) * 100 * time.Microsecond)
	return n, err
}

func TestASlowLinkThatIsStillDeliveringIsLeftAlone(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		large := []string{strings.Repeat("x", 220_000)} // one frame, 22 s long
		server := newRawServer(t, func(call *rawCall) {
			time.Sleep(call.wait - time.Second)
			call.reply(map[string]any{"Index": 3, "Values": large})
		})
		c := dialling(t, server.Listener, func(c *client.Config) {
			c.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
				conn, err := server.Dial(ctx, network, addr)
				return slowConn{conn}, err
			}
		})

		r := timed(t.Context(), c, get, rawPoll)
		require.NoError(t, r.err)
		assert.Equal(t, large, r.reply.Values)
		assert.Greater(t, r.took, time.Minute+grace, "a reply that has begun may end after Grace")

		// yamux would hold the stream's lock for the whole frame, and the caller with it.
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		assert.Equal(t, 2*time.Second, timed(ctx, c, get, getRequest{}).took)
		assert.EqualValues(t, 1, server.conns.Load())
	})
}

func TestLateRepliesToAbandonedPollsAreDropped(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		var delivered atomic.Int32
		body := encoded(map[string]any{"Values": []string{strings.Repeat("x", 400<<10)}}) // more than a window
		server := newRawServer(t, func(call *rawCall) {
			time.Sleep(2 * time.Second)
			call.send(body...)
			delivered.Add(1)
		})
		c := dialling(t, server.Listener)
		before := observe.LiveBytes()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		together(ctx, 200, c, rawPoll)()

		time.Sleep(2 * time.Second)
		synctest.Wait()
		assert.EqualValues(t, 200, delivered.Load())
		assert.Zero(t, server.streams.Load())
		assert.Less(t, observe.LiveBytes()-before, int64(10<<20))
	})
}

func TestARequestThatCannotBeEncodedNamesItsField(t *testing.T) {
	type request struct {
		query.NoWait
		Updates chan int
	}
	method := rpc.Write[request, putReply](put.Name())
	inWorld(t, func(t *testing.T, w *world) {
		c := w.clientOn(w.Leader())
		for range 2 {
			r := timed(t.Context(), c, method, request{Updates: make(chan int)})
			assert.ErrorContains(t, r.err, "Updates")
			assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(r.err))
			assert.Zero(t, r.took)
			assert.Empty(t, w.Requests(put))
			w.Kill() // it does not wait for a server to say so
			synctest.Wait()
		}
	})
}

func TestAServersTextIsKeptWholeButPrintedSafely(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		server := newRawServer(t, func(call *rawCall) { call.fail("\x1b[2Jbad token " + call.token + "\nforged") })
		c := dialling(t, server.Listener, func(c *client.Config) {
			c.Identity = func(context.Context) (query.Identity, error) { return query.Identity{Token: "s3cret-t0ken"}, nil }
		})

		_, err := client.Call(t.Context(), c, get, getRequest{})

		assert.EqualError(t, err, `rpc Log.Get to server:4647: \x1b[2Jbad token [redacted]\nforged`)
		var answer *rpc.ServerError
		require.ErrorAs(t, err, &answer)
		assert.Equal(t, "\x1b[2Jbad token [redacted]\nforged", answer.Message)
	})
}
