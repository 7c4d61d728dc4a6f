package route

import (
	"context"
	"errors"
	"time"
)

// Link is a transport's connection to one server. It is safe for concurrent use.
type Link interface {
	// Leader asks who leads the region, or the server's own if that is "". It returns "" if no
	// leader is known. It must give up by itself, and returns [ErrNoLeaderCheck] if the service has no leaders.
	Leader(ctx context.Context, region string) (string, error)
	// Ping returns nil once the server has answered a new ping. It must give up by itself.
	Ping(ctx context.Context) error
	// Peers asks for the addresses of the cluster's servers.
	Peers(ctx context.Context) ([]Address, error)

	// Recall ends the reads whose reply has not begun, so that they are sent again:
	// those for the region, or all of them if it is "".
	Recall(region string, why Superseded)
	// Drain recalls all but writes, refuses new requests, and closes the link after the last.
	// A link that is silent is lost instead.
	Drain(why *Superseded)
	// Close ends the link, and fails its requests with cause.
	Close(cause error)

	// Unusable is why the link takes no new requests, or nil if it does.
	Unusable() error
	// Busy reports whether replies keep arriving, and others may be waiting behind them (rule 15).
	Busy() bool
	// RoundTrip is the shortest time that the server has taken to answer.
	RoundTrip() time.Duration
	// Revived is notified when Unusable goes from [ErrSilent] back to nil.
	Revived() <-chan struct{}
	// Draining is closed when the link starts to drain.
	Draining() <-chan struct{}
	// Done is closed when the link has ended.
	Done() <-chan struct{}
	// Err is why the link ended, or nil while it has not.
	Err() error
	// Wait returns when the link and its goroutines have ended.
	Wait()
}

// ErrNoLeaderCheck means that the service has no notion of a leader.
var ErrNoLeaderCheck = errors.New("the server does not say who leads")

// ErrChecksTooOften means that a leader check met a rate limit which other programs share. It says nothing against the server.
var ErrChecksTooOften = errors.New("the leader check was refused for a rate limit")
