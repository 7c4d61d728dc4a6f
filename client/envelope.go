package client

import (
	"context"
	"regexp"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/requestid"
	"github.com/punctual/punctual/internal/route"
)

// writeRecord is what all the attempts of a write have in common.
type writeRecord struct {
	requestID string
	expires   time.Time // the latest of any attempt
	unbounded bool      // an attempt went to a server whose writes do not expire
}

// beginWrite gives a write its record.
func (x *exchange) beginWrite(ctx context.Context) (err error) {
	x.writes = new(writeRecord)
	if x.mode == liveness.IdempotentWrite {
		x.writes.requestID, err = requestid.For(ctx, func() (requestid.Write, error) {
			request, err := x.payload.encodeAsGiven()
			return requestid.WriteOf(x.method, request), err
		})
	}
	return err
}

// prepareEnvelope makes what a write, a call with metadata or a watch of a topic sends to a server built on
// package server. It waits until it is known what kind of server this is.
func (a *attempt) prepareEnvelope(ctx context.Context, until time.Time) error {
	metadata, writes, base := engine.OptionsOf(ctx).Metadata, a.exchange.writes, a.exchange.payload.base()
	if metadata == nil && writes == nil && base == nil {
		return nil
	}
	if err := header.CheckMetadata(metadata); err != nil { // a hook may have added to it
		return route.Permanent(err)
	}
	if err := a.conn.AwaitFirstReply(ctx, until); err != nil {
		return err
	}
	if end, ok := ctx.Deadline(); ok && end.Before(until) {
		until = end
	}
	if writes != nil {
		a.conn.RefreshStamp(ctx, until)
	}
	expiry, readsEnvelopes := a.conn.Expiry(until)
	if readsEnvelopes {
		a.envelope = &header.Envelope{Metadata: metadata}
	}
	if base != nil && readsEnvelopes {
		a.base, a.envelope.Base = base, base.digest
	}
	if writes != nil {
		writes.expires, writes.unbounded = until, writes.unbounded || expiry == 0
	}
	if writes != nil && readsEnvelopes {
		a.envelope.RequestID, a.envelope.Expiry = writes.requestID, expiry
	}
	return nil
}

var secretName = regexp.MustCompile(`(?i)token|secret|password|authorization`)

// secretsOf returns the values of the metadata that must not show in an error.
func secretsOf(e *header.Envelope) (values []string) {
	if e == nil {
		return nil
	}
	for name, value := range e.Metadata {
		if secretName.MatchString(name) {
			values = append(values, value)
		}
	}
	return values
}

func (x *exchange) Expires() time.Time {
	if x.writes == nil || x.writes.unbounded {
		return time.Time{}
	}
	return x.writes.expires
}
