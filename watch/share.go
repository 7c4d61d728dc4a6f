package watch

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// ErrEnded means that a shared watch will get no more updates. The error also wraps the
// reason, such as its context's error or [rpc.ErrClosed].
var ErrEnded = errors.New("watch: the shared watch has ended")

var errNilContext = fmt.Errorf("watch: %w: the context (ctx) is nil", rpc.ErrInvalid)

// Shared is the latest state of one watch. Make one with [Share]. It is safe for concurrent use.
//
// Every consumer gets the same reply, so none may change it or anything that it points to.
type Shared[Reply any] struct{ latest latest }

// Watch is a [Shared] of any type of reply.
type Watch interface {
	Status() Status
	shared() *latest
}

// Status says how far the state of a shared watch can be trusted.
type Status struct {
	// Index is that of the last reply, even if its contents were the same as before.
	// It is 0 before the first, and for a reply without [query.Meta].
	Index uint64
	// FreshAt is the last contact with a healthy server, as [client.Freshness] defines it.
	// It is zero before the first state, and stands still while Err is set.
	FreshAt time.Time
	// Err is the watch's last error, or nil if a state has come since.
	Err error
}

// Share starts source(ctx, req, opts...) on a goroutine of its own, and keeps its latest state.
// The watch runs whether or not it has consumers. It ends when ctx ends, or when source
// ends or panics.
//
// A source is a method such as WatchJobs of package nomad. One of your own must yield
// a state when an error is over, as [client.Watch] does. It should pass its options on to one
// watch: if it does not, FreshAt is only the time of its last update.
func Share[Req, Reply any](
	ctx context.Context,
	source func(context.Context, Req, ...client.WatchOption) iter.Seq2[client.Update[Reply], error],
	req Req,
	opts ...client.WatchOption,
) *Shared[Reply] {
	s := &Shared[Reply]{latest{ctx: ctx}}
	switch {
	case ctx == nil:
		s.latest.end(errNilContext)
	case source == nil:
		s.latest.end(fmt.Errorf("%w: the source is nil", rpc.ErrInvalid))
	default:
		if blocking, ok := any(&req).(query.Blocking); ok {
			s.latest.resumes = blocking.QueryOptions().MinQueryIndex > 0
		}
		opts = append(slices.Clip(opts), client.TrackFreshness(&s.latest.freshness))
		go s.run(ctx, func() iter.Seq2[client.Update[Reply], error] { return source(ctx, req, opts...) })
	}
	return s
}

func (s *Shared[Reply]) run(ctx context.Context, start func() iter.Seq2[client.Update[Reply], error]) {
	// Consumers hear of the end even if the source is slow to return.
	defer context.AfterFunc(ctx, s.latest.endIfCancelled)()
	var last *Reply
	var lastErr error
	defer func() {
		s.latest.endIfCancelled()
		if value := recover(); value != nil {
			lastErr = fmt.Errorf("its source panicked: %v\n%s", value, debug.Stack())
		} else if lastErr == nil {
			lastErr = errors.New("its source returned")
		}
		s.latest.end(lastErr)
	}()

	for update, err := range start() {
		if lastErr = errorOf(update, err); ctx.Err() != nil || errors.Is(lastErr, rpc.ErrClosed) {
			return
		}
		if lastErr != nil {
			s.latest.setError(lastErr)
			continue
		}
		// client.OnlyChanges is not used: it would hide the index, and a source may ignore it.
		changed := last == nil || !sameContents(last, update.Reply)
		last = update.Reply
		s.latest.setReply(last, indexOf(last), changed, update.Reset)
	}
}

// Get waits for the first state. From then on it returns the last good one at once, with no I/O,
// even while the watch fails: [Shared.Status] says how old it is.
//
// Before the first state it waits through an outage ([rpc.ErrUnavailable]), and returns any other
// error, such as a denied token. Once the watch has ended it returns [ErrEnded].
func (s *Shared[Reply]) Get(ctx context.Context) (*Reply, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	var wake chan struct{}
	for {
		switch now := s.latest.load(); {
		case now.ended:
			return nil, now.err
		case now.reply != nil && !now.partial:
			return now.reply.(*Reply), nil
		case now.err != nil && !errors.Is(now.err, rpc.ErrUnavailable):
			return nil, now.err
		case ctx.Err() != nil && now.err != nil:
			return nil, fmt.Errorf("watch: no state yet: %w: %w", ctx.Err(), now.err)
		case ctx.Err() != nil:
			return nil, fmt.Errorf("watch: no state yet: %w", ctx.Err())
		case wake == nil: // look again after this, or a state that came meanwhile would be missed
			wake = make(chan struct{}, 1)
			defer s.latest.notify(wake)()
		default:
			select {
			case <-wake:
			case <-ctx.Done():
			}
		}
	}
}

// Status makes no request, and does not wait.
func (s *Shared[Reply]) Status() Status { return s.latest.status() }

// Updates yields the present state at once, if there is one, and then the latest each time the
// contents change. A slow consumer skips states and holds up nobody. If it skips a Reset, its next
// update is marked Reset.
//
// While the watch fails, the loop gets the last good state, if it has not yet, and then the errors.
// After an error it gets a state even if nothing changed. An error that is over before the consumer
// looks is skipped.
//
// The loop ends silently with ctx. If the shared watch ends first, the loop ends after [ErrEnded].
func (s *Shared[Reply]) Updates(ctx context.Context, opts ...Option) iter.Seq2[client.Update[Reply], error] {
	return func(yield func(client.Update[Reply], error) bool) {
		follow(ctx, []Watch{s}, opts, func(e event) bool {
			reply, _ := e.reply.(*Reply)
			return yield(client.Update[Reply]{Reply: reply, Reset: e.reset}, e.err)
		})
	}
}

func (s *Shared[Reply]) shared() *latest {
	if s == nil {
		return nil
	}
	return &s.latest
}
