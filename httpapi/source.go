package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"reflect"
	"regexp"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/defaults"
	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/watching"
	"github.com/punctual/punctual/retry"
	"github.com/punctual/punctual/rpc"
)

const (
	// longestCall ends a call that hangs over another transport. It is more than either product lets a poll last.
	longestCall = 11 * time.Minute
	// lastTry is the time for the read that is made when an outage has lasted for Grace.
	lastTry = 500 * time.Millisecond
)

// Source makes a source for package watch of any call of an official client. The function must pass ctx
// and index on to one request, and return that reply's index. Index 0 must not block.
//
// The source yields as [client.Watch] does, and obeys its options. It compares each value with the last, so
// do not change one. Its errors are [*rpc.Error]s that wrap the call's; that of an outage matches [rpc.ErrUnavailable].
//
// Over a [Transport], its freshness moves with the leader checks, and the leader confirms a Reset. Over any other,
// it is fresh as of its last answer, and cannot ask the leader for a call that allows a stale answer.
func Source[Req, Value any](
	call func(ctx context.Context, req Req, index uint64) (Value, uint64, error),
) func(context.Context, Req, ...client.WatchOption) iter.Seq2[client.Update[Value], error] {
	return func(ctx context.Context, req Req, opts ...client.WatchOption) iter.Seq2[client.Update[Value], error] {
		options := watching.Apply(opts)
		return func(yield func(client.Update[Value], error) bool) {
			err := options.Check()
			if ctx == nil || call == nil {
				err = errors.New("the context (ctx) or the function of httpapi.Source is nil")
			}
			if err != nil {
				yield(client.Update[Value]{}, &rpc.Error{Outcome: rpc.NotApplied, Cause: err})
				return
			}
			s := &source[Value]{
				call:    func(ctx context.Context, index uint64) (Value, uint64, error) { return call(ctx, req, index) },
				options: options, pace: watching.NewPace(options.MinInterval),
				freshness: cmp.Or(options.TrackFreshness(), new(engine.Freshness)), grace: defaults.Grace,
			}
			for goOn := true; goOn && ctx.Err() == nil; {
				goOn = s.next(ctx, yield)
			}
		}
	}
}

// source is one loop over a [Source].
type source[Value any] struct {
	call      func(context.Context, uint64) (Value, uint64, error)
	options   *watching.Options
	pace      watching.Pace
	freshness *engine.Freshness
	grace     time.Duration // of the transport, once one has shown itself

	last     *Value
	index    uint64 // of last
	upToDate bool   // the last thing yielded was an update

	failures int       // since the last answer
	reportAt time.Time // when the outage is next reported; zero if there is none
}

// next makes one call, and reports whether the source goes on.
func (s *source[Value]) next(ctx context.Context, yield func(client.Update[Value], error) bool) bool {
	asked := s.index
	if s.failures > 0 { // the cluster may have been rebuilt, and a poll would sleep through its writes (rule 7)
		asked = 0
	}
	value, index, err := s.ask(ctx, asked, s.last == nil && s.options.StartFromLeader)
	if err == nil && index < s.index { // perhaps from a server that is behind
		value, index, err = s.ask(ctx, 0, true)
	}
	if err != nil {
		return ctx.Err() == nil && s.fail(ctx, err, yield)
	}

	s.freshness.NoteAnswer()
	s.options.Confirm()
	update := client.Update[Value]{Reply: &value, Reset: index < s.index}
	isUpdate := !s.upToDate || update.Reset || index != s.index && !s.options.OnlyChanges || !reflect.DeepEqual(s.last, &value) // rule 18
	s.last, s.index, s.upToDate, s.failures, s.reportAt = &value, index, true, 0, time.Time{}
	resume := s.pace.Next(time.Now(), isUpdate)
	if ctx.Err() != nil || isUpdate && !yield(update, nil) {
		return false
	}
	engine.Sleep(ctx, time.Until(resume), nil)
	return true
}

// ask never returns index 0, with which the next poll would not block.
func (s *source[Value]) ask(ctx context.Context, index uint64, fromLeader bool) (Value, uint64, error) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, longestCall)
	defer cancel()
	if options := engine.OptionsOf(ctx); !s.reportAt.IsZero() && s.upToDate { // or the first error would come a Timeout late
		options.Timeout = max(time.Until(s.reportAt), lastTry)
		ctx = engine.WithOptions(ctx, options)
	}
	f := &follower{index: index, fromLeader: fromLeader, freshness: s.freshness, cancel: cancel}
	value, got, err := s.call(context.WithValue(ctx, followerKey{}, f), index)
	s.grace = cmp.Or(time.Duration(f.grace.Load()), s.grace)
	switch {
	case err == nil, !s.reportAt.IsZero():
	case f.gaveUp.Load():
		s.reportAt = time.Now().Add(lastTry)
	case index == 0:
		s.reportAt = start.Add(s.grace)
	default:
		s.reportAt = time.Now().Add(s.grace)
	}
	if err != nil && f.gaveUp.Load() {
		err = errOutOfTouch
	}
	return value, max(got, 1), err
}

// fail reports an outage once in each Grace, and any other error at once.
func (s *source[Value]) fail(ctx context.Context, err error, yield func(client.Update[Value], error) bool) bool {
	s.failures++
	outage, pause := isOutage(err), max(s.grace, time.Second)
	if outage {
		pause = retry.Backoff{}.Pause(s.failures)
	}
	if !outage || !time.Now().Before(s.reportAt) {
		if outage && !errors.Is(err, rpc.ErrUnavailable) {
			err = fmt.Errorf("%w: %w", rpc.ErrUnavailable, err)
		}
		s.upToDate, s.reportAt = false, time.Now().Add(s.grace)
		if !yield(client.Update[Value]{}, &rpc.Error{Cause: err}) || errors.Is(err, rpc.ErrClosed) {
			return false
		}
	}
	engine.Sleep(ctx, min(pause, max(time.Until(s.reportAt), time.Second)), nil)
	return true
}

// failedStatus is how both official clients begin the error for a status of 429, or of 500 and above.
var failedStatus = regexp.MustCompile(`Unexpected response code: (429|5\d\d)`)

// isOutage reports whether trying again may cure err.
func isOutage(err error) bool {
	return errors.Is(err, rpc.ErrUnavailable) || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || failedStatus.MatchString(err.Error()) ||
		!errors.As(err, new(*rpc.Error)) && errors.As(err, new(*net.OpError))
}
