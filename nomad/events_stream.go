package nomad

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/rpc"
)

// eventStream is one loop over [Client.Events].
type eventStream struct {
	client *Client
	req    EventStreamRequest
	cursor *eventCursor
	yield  func(Event, error) bool

	fromNow             bool
	deniedByReadyServer bool // since the last frame
}

// follow yields events until ctx ends. With once, it also returns when the stream has been opened
// a second time. It reports whether the consumer wants more.
func (s *eventStream) follow(ctx context.Context, once bool) bool {
	openings := 0
	subscription := client.Subscription[EventStreamRequest, EventFrame]{
		Request: func() EventStreamRequest {
			openings++
			resumed := s.req
			if resumed.Index = s.cursor.index; s.fromNow && !s.cursor.opened {
				resumed.Index = newestIndex
			}
			return resumed
		},
		Failure:   (*EventFrame).failure,
		Denied:    s.confirmDenial,
		Heartbeat: dialect.EventHeartbeat,
	}
	for message, err := range client.Subscribe(ctx, s.client.rpc, EventStream, subscription) {
		var events []Event
		if err == nil {
			if once && openings > 1 {
				return true
			}
			s.deniedByReadyServer = false
			if message.First && !s.checkNamespace(ctx) {
				return false
			}
			if message.First && s.fromNow {
				if goOn := s.findNow(ctx); !goOn || ctx.Err() != nil {
					return goOn
				}
			}
			events, err = s.cursor.advance(message)
		}
		if !s.deliver(events, err) {
			return false
		}
	}
	return true
}

func (s *eventStream) checkNamespace(ctx context.Context) bool {
	return s.deliver(nil, s.client.checkNamespace(ctx, s.req.Scope))
}

// deliver yields err, if any, and then events. It reports whether the consumer wants more.
func (s *eventStream) deliver(events []Event, err error) bool {
	if err != nil && (!s.yield(Event{}, err) || errors.Is(err, rpc.ErrClosed)) {
		return false
	}
	for _, event := range events {
		if !s.yield(event, nil) {
			return false
		}
	}
	return true
}

// confirmDenial returns nil if a denial may only mean that its server has just started.
func (s *eventStream) confirmDenial(ctx context.Context) error {
	probe := leaderProbe{client: s.client, scope: s.req.Scope}
	if err := probe.allows(ctx, maps.Keys(s.req.Topics)); err != nil || s.req.Namespace != AllNamespaces {
		return err
	}
	// Since 1.9.6 the stream needs the right in every namespace, which no probe can check. So the denial
	// stands if the server knows the token. It may have learned it a moment ago, hence the second try.
	if probe.stale = true; probe.allows(ctx, maps.Keys(s.req.Topics)) == nil {
		if s.deniedByReadyServer {
			return fmt.Errorf("%w in at least one namespace", rpc.ErrPermissionDenied)
		}
		s.deniedByReadyServer = true
	}
	return nil
}
