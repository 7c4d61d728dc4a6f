package httpapi

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/rpc"
)

// trustedLength is the Content-Length up to which memory is taken before the bytes have come.
const trustedLength = 64 << 10

// roundTrip is one request on one connection. It runs on a goroutine of its own, so that
// an attempt can stop waiting and wait again. That goroutine ends with the connection.
type roundTrip struct {
	conn          *conn
	start         time.Time
	wait          time.Duration
	writtenBefore int64
	stage         atomic.Int32

	// These are set before the stage is finished.
	reply *http.Response
	body  []byte
	open  bool // the reply is a stream, whose body has not been read
	err   error
}

// The stages of a round trip. Its connection is notified of the last two.
const (
	sent = iota
	hasHeader
	longSuccess // it has the header of a reply that is no error, and may take a while to arrive
	finished
)

// startRoundTrip reads the whole reply, so that one which is cut short can be retried, unless it is a stream.
// When it fails, an http.ClientConn leaves a child in req's context. So that must not be a caller's, which may last as long as the program.
func startRoundTrip(c *conn, req *http.Request, wait time.Duration, stream bool, maxBytes int) *roundTrip {
	t := &roundTrip{conn: c, start: time.Now(), wait: wait, writtenBefore: c.socket.writes()}
	go func() {
		defer t.reach(finished)
		if t.reply, t.err = c.RoundTrip(req); t.err != nil {
			return
		}
		t.stage.Store(hasHeader)
		success := t.reply.StatusCode < http.StatusBadRequest
		if t.open = stream && success; t.open {
			return
		}
		if size := t.reply.ContentLength; success && (size < 0 || size > trustedLength) {
			t.reach(longSuccess)
		}
		t.err = t.readBody(maxBytes, req.Method != http.MethodHead)
	}()
	return t
}

func (t *roundTrip) reach(stage int32) {
	t.stage.Store(stage)
	t.conn.notify()
}

// await returns when the round trip has finished.
func (t *roundTrip) await() {
	for !t.finished() {
		<-t.conn.changed
	}
}

func (t *roundTrip) readBody(maxBytes int, hasBody bool) error {
	source := t.reply.Body
	defer source.Close()
	var body []byte
	var err error
	size := t.reply.ContentLength
	switch {
	case hasBody && 0 <= size && size <= trustedLength && size <= int64(maxBytes):
		body = make([]byte, size)
		_, err = io.ReadFull(source, body)
	case !hasBody || size <= int64(maxBytes):
		body, err = io.ReadAll(io.LimitReader(source, int64(maxBytes)+1))
		size = int64(len(body))
	}
	if err != nil {
		return err
	}
	if size > int64(maxBytes) {
		t.conn.socket.shut(false) // or closing the body might read on
		return fmt.Errorf("%w: the reply has more than %d bytes; see httpapi.Config.MaxReplyBytes", rpc.ErrTooLarge, maxBytes)
	}
	t.body, t.reply.Body = body, io.NopCloser(bytes.NewReader(body))
	return nil
}

func (t *roundTrip) isLongSuccess() bool { return t.stage.Load() == longSuccess }
func (t *roundTrip) finished() bool      { return t.stage.Load() == finished }
func (t *roundTrip) succeeded() bool     { return t.finished() && t.err == nil }

// begun reports whether the reply's header has arrived.
func (t *roundTrip) begun() bool {
	stage := t.stage.Load()
	return stage > sent && (stage < finished || t.reply != nil)
}

// lastProgress asks the socket, since one read of a chunked body returns only when its buffer is full.
func (t *roundTrip) lastProgress() time.Time { return t.conn.socket.lastRead() }

// wrote reports whether any byte was handed to the socket.
func (t *roundTrip) wrote() bool { return t.conn.socket.writes() != t.writtenBefore }

// mayHaveBeenCut reports whether a poll ended as it would if a load balancer had run out of patience.
func (t *roundTrip) mayHaveBeenCut() bool {
	if t.wait == 0 {
		return false
	}
	if t.err != nil {
		return !t.begun()
	}
	return t.reply.StatusCode == http.StatusGatewayTimeout || t.reply.StatusCode == http.StatusBadGateway
}
