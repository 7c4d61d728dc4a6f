package client

import (
	"context"
	"crypto/rand"
	"regexp"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/transport"
)

// envelope is what a write, or a call with metadata, sends to a server built on package server.
type envelope struct {
	next      header.Envelope // of the latest attempt
	requestID string
	expires   time.Time // the latest of any attempt
	unbounded bool      // an attempt went to a server whose writes do not expire
}

// prepareEnvelope waits until it is known what kind of server this is, if that matters to the attempt.
func (x *exchange) prepareEnvelope(ctx context.Context, conn *transport.Conn, until time.Time) error {
	metadata := engine.OptionsOf(ctx).Metadata
	if x.envelope == nil {
		if metadata == nil && !x.mode.IsWrite() {
			return nil
		}
		if x.envelope = new(envelope); x.mode == liveness.IdempotentWrite {
			x.envelope.requestID = rand.Text()
		}
	}
	if err := header.CheckMetadata(metadata); err != nil { // a hook may have added to it
		return route.Permanent(err)
	}
	if err := conn.AwaitFirstReply(ctx, until); err != nil {
		return err
	}
	if end, ok := ctx.Deadline(); ok && end.Before(until) {
		until = end
	}
	e := x.envelope
	e.next = header.Envelope{}
	expiry, readsEnvelopes := conn.Expiry(until)
	if readsEnvelopes {
		e.next.RequestID, e.next.Metadata = e.requestID, metadata
	}
	if x.mode.IsWrite() {
		e.next.Expiry, e.expires, e.unbounded = expiry, until, e.unbounded || expiry == 0
	}
	return nil
}

// keys returns what the latest attempt adds to its header, or nil.
func (e *envelope) keys() *header.Envelope {
	if e == nil {
		return nil
	}
	return &e.next
}

var secretName = regexp.MustCompile(`(?i)token|secret|password|authorization`)

// secrets are the values of the metadata that must not show in an error.
func (e *envelope) secrets() (values []string) {
	if e == nil {
		return nil
	}
	for name, value := range e.next.Metadata {
		if secretName.MatchString(name) {
			values = append(values, value)
		}
	}
	return values
}

func (x *exchange) Expires() time.Time {
	if x.envelope == nil || x.envelope.unbounded {
		return time.Time{}
	}
	return x.envelope.expires
}
