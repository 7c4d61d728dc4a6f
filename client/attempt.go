package client

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// attempt is one try of a call.
type attempt struct {
	number   int
	start    time.Time
	session  *session // nil if it got none
	exchange transport.Exchange
	counted  bool // in session.waiting

	// What it asked.
	identity   query.Identity
	ownsRegion bool // the region is the client's choice, not that of Config.Identity
	wait       time.Duration
	stale      bool
	sentAt     time.Time

	// What came of it.
	sent    bool
	meta    *query.Meta
	err     error
	meaning dialect.Meaning // of a server's error
}

// ownFailure is an error raised before anything was sent, which no retry cures.
type ownFailure struct{ error }

func (f ownFailure) Unwrap() error { return f.error }

// try makes the next attempt, and leaves it in c.attempt.
func (c *call) try() {
	c.attempts++
	a := &c.attempt
	*a = attempt{number: c.attempts, start: time.Now()}
	defer a.release() // also on a panic in the request's own methods

	if a.err = c.send(a); a.err == nil {
		a.err = c.receive(a)
	}
	if errors.Is(a.err, errHedged) {
		return // it has not ended
	}
	if a.err != nil && c.ctx.Err() != nil && c.caller.Err() == nil {
		a.err = errOutrun
	}
	a.release()
	c.reportAttempt(a)
}

// send gets a connection and a stream first, so that the wait is reckoned as late as it can be.
func (c *call) send(a *attempt) (err error) {
	if a.session = c.pool.ready(); a.session == nil {
		if a.session, err = c.awaitSession(); err != nil {
			return err
		}
	}
	c.server = a.session.addr
	if c.identified {
		if err := c.identify(a); err != nil {
			return err
		}
	}

	a.counted = true
	a.session.waiting.Add(1)
	raise(a.session.used)
	if err := a.exchange.Begin(c.ctx, a.session.conn, c.mode(), c.deadline.End()); err != nil {
		return err
	}
	c.plan(a)

	request := a.exchange.Request(c.method)
	defer request.Free()
	encoded, err := c.payload.encode(request.Bytes, a)
	if err != nil {
		return cannotEncode(err)
	}
	request.Bytes = encoded
	err = a.exchange.Send(c.ctx, encoded, c.deadline.End())
	a.sent = a.exchange.Sent()
	return err
}

func cannotEncode(err error) error {
	return ownFailure{fmt.Errorf("cannot encode the request: %w", err)}
}

func (c *call) mode() transport.Mode {
	switch {
	case c.kind == rpc.KindWrite:
		return transport.Write
	case c.following.subscribed():
		return transport.Subscription
	default:
		return transport.Read
	}
}

// plan decides what the attempt asks for.
func (c *call) plan(a *attempt) {
	a.sentAt = time.Now()
	a.stale = c.stale && !c.doubt.needsLeader(a.session)
	mayBlock := c.following == nil || c.following.mayBlock(c, a.session)
	if !mayBlock || c.doubt.confirming {
		return
	}
	a.wait = c.deadline.Wait(a.sentAt)
	if a.wait == 0 {
		return
	}
	if end, ok := c.caller.Deadline(); ok { // a server cannot be told to stop (rule 5)
		a.wait = min(a.wait, max(end.Sub(a.sentAt), 1))
	}
}

func (c *call) awaitSession() (*session, error) {
	if c.attempts == 1 && !c.following.subscribed() {
		// A bad request should not have to wait out an outage to hear of it.
		if _, err := c.payload.encode(nil, &attempt{}); err != nil {
			return nil, cannotEncode(err)
		}
	}
	onTrial := c.following != nil && !c.following.inOutage // an outage, unless a dial succeeds
	if onTrial {
		c.following.beginOutage(c)
	}
	s, err := c.pool.await(c.ctx, c.deadline.Next(time.Now()), c.deadline.End())
	if err == nil && onTrial {
		c.following.endOutage(c)
	}
	if err == nil || errors.Is(err, rpc.ErrClosed) {
		return s, err
	}
	if addr, why := c.pool.lastDial(); why != nil {
		c.server, c.cause = addr, why
	} else if c.cause == nil {
		c.cause = errors.New("no server has answered a dial yet")
	}
	if transport.Incurable(err) {
		err = ownFailure{err}
	}
	return nil, err
}

func (c *call) receive(a *attempt) error {
	if c.following.subscribed() {
		return c.following.frames(a)
	}
	until := c.deadline.End()
	if a.wait > 0 {
		a.exchange.Park()
		until = c.deadline.Overdue()
	} else if c.following != nil && c.following.reported {
		// There is nothing left to hide, and a server that is merely slow must get its chance.
		until = time.Now().Add(max(c.pool.config.Timeout, time.Until(until)))
	}
	reply, err := a.exchange.Receive(c.ctx, until, c.limit())
	if a.wait > 0 && errors.Is(err, transport.ErrOverdue) {
		return c.hedge(a)
	}
	if err != nil {
		return err
	}
	return c.read(a, reply)
}

// limit is how long a reply that has begun may take, so long as it keeps coming.
func (c *call) limit() time.Time {
	if c.following == nil && c.deadline.Reached(c.start) {
		return c.deadline.End() // Timeout is the whole budget
	}
	return c.deadline.End().Add(c.pool.config.Timeout)
}

func (c *call) read(a *attempt, reply transport.Reply) (err error) {
	if reply.Failure != "" {
		return c.serverError(a, reply.Failure)
	}
	if a.meta, err = c.payload.decode(c.ctx, reply.Body); err != nil {
		return fmt.Errorf("cannot decode the reply: %w", err)
	}
	return nil
}

func (c *call) serverError(a *attempt, message string) error {
	const shortestToken = 4 // masking anything shorter would garble the text and protect nothing
	a.meaning = c.pool.spec.Classify(message)
	if token := a.identity.Token; len(token) >= shortestToken {
		message = strings.ReplaceAll(message, token, "[redacted]")
	}
	return &rpc.ServerError{Message: message, Class: a.meaning.Class}
}

// release gives up the stream and the counts. It may be called again.
func (a *attempt) release() {
	a.exchange.End()
	if a.counted {
		a.counted = false
		a.session.waiting.Add(-1)
	}
}

func (c *call) reportAttempt(a *attempt) {
	if c.pool.config.Hooks.Attempt == nil {
		return
	}
	event := AttemptEvent{Context: c.caller, Method: c.method, Attempt: a.number, Wait: a.wait, Duration: time.Since(a.start), Err: a.err}
	if a.session != nil {
		event.Server = a.session.addr
	}
	runHook(c.pool, c.pool.config.Hooks.Attempt, event)
}
