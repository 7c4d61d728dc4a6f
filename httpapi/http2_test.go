package httpapi_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/testcert"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/rpc"
)

const overTLS = "https://a:1"

// offerHTTP2 returns a server's TLS configuration, and a client of that server at l.
func (w *world) offerHTTP2(l *wiretest.Listener) (*tls.Config, *http.Client) {
	ca := testcert.NewCA(w.t)
	return &tls.Config{Certificates: []tls.Certificate{ca.Issue("a").TLS}, NextProtos: []string{"h2", "http/1.1"}},
		w.client(servers(), func(c *httpapi.Config) {
			c.Dial = new(wiretest.Path).Over(w.t, l.Dial) // both ends write at once, so the pipes need a buffer
			c.TLS = func() (*tls.Config, error) { return &tls.Config{RootCAs: ca.Pool()}, nil }
		})
}

// http2Client has agent a speak HTTP/2, with 250 streams on a connection.
func (w *world) http2Client() *http.Client {
	l := wiretest.Listen(w.t)
	config, c := w.offerHTTP2(l)
	server := &http.Server{Handler: w.a, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(tls.NewListener(agentListener{l, w.a}, config)) }()
	w.t.Cleanup(func() { w.a.kill(); server.Close() })
	return c
}

func TestThousandsOfPollsParkOnAFewConnectionsOfHTTP2(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.limitTo(20)
		c := w.http2Client()
		results := w.pollMany(c, 2000, overTLS+minutePoll)
		time.Sleep(10 * time.Second)

		assert.Len(t, w.polls(), 2000)
		assert.LessOrEqual(t, w.a.openConns(), 12)
		assert.Zero(t, w.put(c, overTLS+"/v1/kv/k", "value").took)
		assert.Equal(t, 2, w.seen()[2000].ProtoMajor)
		for _, r := range results() {
			assertPunctual(t, time.Minute, r)
		}
	})
}

func TestAPollOverHTTP2KeepsItsDeadlineThroughFaults(t *testing.T) {
	for name, fault := range map[string]func(*agent){
		"closed": (*agent).disconnect,
		"frozen": func(a *agent) { a.freeze(); time.AfterFunc(10*time.Second, a.thaw) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				time.AfterFunc(20*time.Second, func() { fault(w.a) })
				assertPunctual(t, time.Minute, w.get(w.http2Client(), overTLS+minutePoll))
			})
		})
	}
}

// Go's server would queue a request behind the handlers of 250 streams that were reset.
func TestAbandonedPollsHoldUpNothingOverHTTP2(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.limitTo(20)
		c := w.http2Client()
		for i := range 1500 {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(10*time.Millisecond, cancel)
			send(c, w.request(http.MethodGet, fmt.Sprint(overTLS, fiveMinutePoll, "&n=", i), nil).WithContext(ctx))
		}

		assertPunctual(t, 0, w.get(c, overTLS+"/v1/kv/k"))
		assert.Len(t, w.seen(), 1501)
	})
}

func TestAWebsocketUsesHTTP1WhereHTTP2IsOffered(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		req := w.request(http.MethodGet, overTLS+"/v1/client/allocation/id/exec", nil)
		req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}

		require.NoError(t, send(w.http2Client(), req).err)
		assert.Equal(t, 1, w.seen()[0].ProtoMajor)
	})
}

// The types of HTTP/2's frames.
const (
	headersFrame, resetFrame, settingsFrame, goAwayFrame = 1, 3, 4, 7
)

func frame(kind, flags byte, stream uint32, words ...uint32) []byte {
	bytes := binary.BigEndian.AppendUint32([]byte{0, 0, byte(4 * len(words)), kind, flags}, stream)
	for _, word := range words {
		bytes = binary.BigEndian.AppendUint32(bytes, word)
	}
	return bytes
}

// serveFrames answers a request that has a body with what answer gives, and any other with 404. After a GOAWAY it hangs up.
func serveFrames(conn net.Conn, answer func(stream uint32) []byte) {
	const preface, endStream, endHeaders, status404 = 24, 1, 4, 0x8d
	defer conn.Close()
	_, err := io.CopyN(io.Discard, conn, preface)
	for reply := frame(settingsFrame, 0, 0); err == nil; {
		if _, err := conn.Write(reply); err != nil || len(reply) > 0 && reply[3] == goAwayFrame {
			time.Sleep(time.Second)
			return
		}
		var header [9]byte
		if _, err = io.ReadFull(conn, header[:]); err == nil {
			_, err = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(header[:])>>8))
		}
		stream := binary.BigEndian.Uint32(header[5:])
		if reply = nil; header[3] == headersFrame && header[4]&endStream == 0 {
			reply = answer(stream)
		}
		if header[3] == headersFrame && reply == nil {
			reply = append(frame(headersFrame, endStream|endHeaders, stream), status404)
			reply[2] = 1
		}
	}
}

func TestAWriteOverHTTP2IsSentAgainOnlyWithProof(t *testing.T) {
	const internalError, refusedStream = 2, 7
	for name, row := range map[string]struct {
		answer func(stream uint32) []byte
		sent   int32
	}{
		"its stream is refused":    {func(s uint32) []byte { return frame(resetFrame, 0, s, refusedStream) }, 2},
		"it lies above a GOAWAY":   {func(s uint32) []byte { return frame(goAwayFrame, 0, 0, s-2, 0) }, 2},
		"its stream fails":         {func(s uint32) []byte { return frame(resetFrame, 0, s, internalError) }, 1},
		"a GOAWAY has included it": {func(s uint32) []byte { return frame(goAwayFrame, 0, 0, s, 0) }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				var sent atomic.Int32
				var config *tls.Config
				config, c := w.offerHTTP2(wiretest.Serve(t, func(conn net.Conn) {
					serveFrames(tls.Server(conn, config), func(stream uint32) []byte {
						if sent.Add(1) > 1 {
							return nil
						}
						return row.answer(stream)
					})
				}))

				r := w.put(c, overTLS+"/v1/kv/k", "value")

				assert.Equal(t, row.sent, sent.Load())
				assert.Equal(t, map[int32]rpc.Outcome{1: rpc.Unknown, 2: rpc.Applied}[row.sent], rpc.OutcomeOf(r.err), "%v", r.err)
				time.Sleep(2 * time.Second)
			})
		})
	}
}
