package httpconn

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/budget"
)

// Terms describe the request of a [Trip].
type Terms struct {
	// Wait is the longest that the server may hold it, without jitter, or 0 if it does not block.
	Wait time.Duration
	// Writes says that it may change something. Stream says that a reply which is no error is left for the caller to read.
	Writes, Stream bool
	MaxBytes       int
	Account        *budget.Account // optional
}

// Trip is one request on one connection. Another goroutine reads the reply, so that its caller can stop waiting and
// wait again. After [Pool.Take], Release must be called once.
type Trip struct {
	Terms
	// IsTurn says that a poll has found no room, so the request must not block.
	IsTurn bool
	Turn   Turn // the last of its poll, which is this one once it has succeeded
	Start  time.Time

	// These may be read once it is finished, and not changed. Reply's own Body is only that of an open stream.
	Reply *http.Response
	Size  int
	Open  bool // the reply is a stream
	Err   error

	pool          *Pool // nil for a question on a connection of its own
	conn          *Conn
	cancel        context.CancelFunc // nil if closing the connection will do
	writtenBefore int64
	hasBody       bool
	charge        *budget.Charge
	chunks        [][]byte
	oneChunk      [1][]byte

	stage      atomic.Int32
	long, done chan struct{}
	giveUp     *time.Timer // set while it is abandoned
	settled    bool        // its connection has been given back
}

// The stages of a trip that has been sent.
const (
	sent = iota + 1
	hasHeader
	finished
)

// Send begins the trip. The context of req gives only values: Release ends a trip.
func (t *Trip) Send(req *http.Request, terms Terms) {
	t.Terms, t.charge, t.long, t.done = terms, terms.Account.NewCharge(), make(chan struct{}), make(chan struct{})
	t.Start, t.writtenBefore, t.hasBody = time.Now(), t.conn.socket.written(), req.Method != http.MethodHead
	if t.Writes {
		t.conn.socket.unanswered.Add(1)
	}
	t.stage.Store(sent)
	t.conn.client.send(t, req)
}

// MaxAnswerBytes bounds the answer to a question of the client's own. It leaves room for a load balancer's error page.
const MaxAnswerBytes = 1 << 20

// Ask makes a request on a connection that the caller has to itself. After an error, the connection must be closed.
func (c *Conn) Ask(req *http.Request) (*Trip, error) {
	t, ctx := &Trip{conn: c}, req.Context()
	t.Send(req, Terms{MaxBytes: MaxAnswerBytes})
	select {
	case <-t.done:
		if t.cancel != nil {
			t.cancel()
		}
		return t, c.whyFailed(t.Err)
	case <-ctx.Done():
		t.Abort()
		return nil, context.Cause(ctx)
	}
}

// receive takes the reply's header, and reads its body unless it is a stream.
func (t *Trip) receive(reply *http.Response, err error) {
	if t.Reply, t.Err = reply, err; err != nil {
		return
	}
	reply.TLS = cmp.Or(reply.TLS, t.conn.tls)
	t.stage.Store(hasHeader)
	success := reply.StatusCode < http.StatusBadRequest
	if t.Open = t.Stream && success; !t.Open {
		if size := reply.ContentLength; success && (size < 0 || size > smallBody) {
			close(t.long)
		}
		t.Err = t.readBody()
	}
	if t.Writes && t.Err == nil {
		t.conn.socket.unanswered.Add(-1)
	}
}

func (t *Trip) end() {
	if t.pool != nil && !t.Open {
		t.pool.finish(t)
	}
	t.stage.Store(finished)
	close(t.done)
}

// Abort ends the request, and under HTTP/1.1 its connection.
func (t *Trip) Abort() {
	if t.cancel != nil {
		t.cancel()
	}
	if !t.conn.multiplexed {
		t.conn.close(false)
	}
}

// Done is closed when the trip has finished.
func (t *Trip) Done() <-chan struct{} { return t.done }

// Long is closed sooner than Done, at the header of a reply that is no error and may take a while.
func (t *Trip) Long() <-chan struct{} { return t.long }

// Finished reports whether Done is closed.
func (t *Trip) Finished() bool { return t.stage.Load() == finished }

// Begun reports whether the reply's header has arrived.
func (t *Trip) Begun() bool {
	stage := t.stage.Load()
	return stage == hasHeader || stage == finished && t.Reply != nil
}

// LastProgress asks the socket, since one read of a chunked body returns only when its buffer is full.
func (t *Trip) LastProgress() time.Time {
	if t.charge.Waiting() {
		return time.Now()
	}
	return t.conn.socket.lastRead()
}

// Charge is that of the reply to its budget, or nil. The trip holds it until Release.
func (t *Trip) Charge() *budget.Charge { return t.charge }

// MayHaveArrived reports false if the server certainly has not acted on the request, and will not. Release must come first.
func (t *Trip) MayHaveArrived() bool {
	switch {
	case t.stage.Load() == 0:
		return false
	case t.conn.multiplexed:
		return !t.Refused()
	default:
		return t.conn.socket.written() != t.writtenBefore
	}
}

// MayLinger reports whether bytes of a request that was given up may still be on their way. Under HTTP/1.1 they go with its connection.
func (t *Trip) MayLinger() bool { return t.conn.multiplexed && t.stage.Load() != 0 && !t.Begun() }

// Refused reports whether HTTP/2 has turned the request away unread, which says nothing against the server.
func (t *Trip) Refused() bool {
	return t.conn.multiplexed && t.Finished() && t.Reply == nil && neverProcessed(t.Err)
}

// Release gives the trip up, if it has not finished.
func (t *Trip) Release() {
	t.pool.release(t)
	t.charge.Release()
}
