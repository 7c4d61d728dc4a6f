package httpapi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/route"
)

// stream is the body of a reply that is passed through. It keeps its attempt, and so its link, until it is closed or has ended.
type stream struct {
	io.ReadCloser
	attempt *attempt
	end     func()
	reading atomic.Bool
}

// openStream keeps the Write method that the body has after an upgrade.
func (a *attempt) openStream(body io.ReadCloser) io.ReadCloser {
	s := &stream{ReadCloser: body, attempt: a}
	ctx, stop := context.WithCancel(a.link.Context())
	var watching sync.WaitGroup
	if a.call.request.api.Has(dialect.Resumable) {
		watching.Go(func() {
			s.awaitReasonToLeave(ctx)
			a.trip.Abort()
		})
	}
	stopWatchingCaller := context.AfterFunc(a.call.request.original.Context(), a.trip.Abort)
	s.end = sync.OnceFunc(func() {
		stop()
		stopWatchingCaller()
		watching.Wait()
		a.end()
		a.call.transport.release(a.call.cluster)
	})
	if w, ok := body.(io.Writer); ok {
		return struct {
			io.ReadCloser
			io.Writer
		}{s, w}
	}
	return s
}

func (s *stream) Read(p []byte) (int, error) {
	s.reading.Store(true)
	n, err := s.ReadCloser.Read(p)
	s.reading.Store(false)
	if _, upgraded := s.ReadCloser.(io.Writer); err != nil && !upgraded {
		s.end()
	}
	if err != nil && err != io.EOF { //nolint:errorlint // a body gives it unwrapped
		err = cmp.Or(context.Cause(s.attempt.call.request.original.Context()), err)
	}
	return n, err
}

func (s *stream) Close() error {
	s.end()
	return s.ReadCloser.Close()
}

// awaitReasonToLeave returns when the caller should open the stream again, on another server: when the link is
// silent and another answers, as a poll would move then (rule 17), or when two heartbeats are missing (rule 14).
func (s *stream) awaitReasonToLeave(ctx context.Context) {
	a, config := s.attempt, s.attempt.call.transport.config
	router, ticker := a.call.cluster.engine.Router, time.NewTicker(config.KeepAlive)
	defer ticker.Stop()
	for stalled := 0; stalled < 2; { // once may be a pause of this process, or a consumer that has just come back
		woken := a.link.nextWake()
		if errors.Is(a.use.Interruption(true), route.ErrSilent) {
			until := time.Now().Add(config.Timeout)
			if other, err := router.Await(ctx, until, until); err == nil && other.Link != route.Link(a.link) {
				return
			}
		}
		select {
		case <-woken:
		case <-ctx.Done():
			return
		case <-ticker.C:
			if stalled++; !s.reading.Load() || time.Since(a.trip.LastProgress()) < 2*dialect.EventHeartbeat {
				stalled = 0
			}
		}
	}
	if inUse := router.Ready(); inUse != nil && inUse.Link == route.Link(a.link) && router.Leave(inUse, route.ReasonNotServing) {
		select {
		case <-a.link.Draining():
		case <-time.After(config.DialTimeout):
		case <-ctx.Done():
		}
	}
}
