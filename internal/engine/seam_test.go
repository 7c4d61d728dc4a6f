package engine_test

import (
	"context"
	"go/build"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// timerLink is a transport with no wire: its server answers "index 5" when the wait is over.
type timerLink struct {
	context.Context
	end context.CancelCauseFunc
}

func (l *timerLink) Leader(context.Context, string) (string, error) {
	return "", route.ErrNoLeaderCheck
}
func (l *timerLink) Ping(context.Context) error                     { return nil }
func (l *timerLink) Peers(context.Context) ([]route.Address, error) { return nil, nil }
func (l *timerLink) Recall(string, route.Superseded)                {}
func (l *timerLink) Drain(why *route.Superseded)                    { l.end(why) }
func (l *timerLink) Close(cause error)                              { l.end(cause) }
func (l *timerLink) Unusable() error                                { return l.Err() }
func (l *timerLink) RoundTrip() time.Duration                       { return 0 }
func (l *timerLink) Busy() bool                                     { return false }
func (l *timerLink) Revived() <-chan struct{}                       { return nil }
func (l *timerLink) Draining() <-chan struct{}                      { return nil }
func (l *timerLink) Err() error                                     { return context.Cause(l.Context) }
func (l *timerLink) Wait()                                          { <-l.Done() }

type timerExchange struct{ waits []time.Duration }

func (x *timerExchange) Validate() error    { return nil }
func (x *timerExchange) Expires() time.Time { return time.Time{} }

func (x *timerExchange) Start(_ context.Context, l route.Link, _ *engine.Round, _ engine.Ask) (engine.Attempt, error) {
	return &timerAttempt{exchange: x, link: l.(*timerLink)}, nil
}

type timerAttempt struct {
	exchange *timerExchange
	link     *timerLink
	answer   <-chan time.Time
}

func (a *timerAttempt) Send(_ context.Context, wait time.Duration, _ bool) (string, error) {
	a.exchange.waits, a.answer = append(a.exchange.waits, wait), time.After(wait)
	return "", nil
}

func (a *timerAttempt) Wait(context.Context, time.Time, time.Time) error {
	select {
	case <-a.answer:
		return nil
	case <-a.link.Done():
		return a.link.Err()
	}
}

func (a *timerAttempt) Take(context.Context) (engine.Reply, error) {
	return engine.Reply{Meta: &query.Meta{Index: 5}}, nil
}

func (a *timerAttempt) Diagnose(_ context.Context, err error, _ time.Time) (engine.Finding, error) {
	return engine.NoFinding, err
}

func (a *timerAttempt) LongestWait() time.Duration { return 0 }
func (a *timerAttempt) Repeat()                    {}
func (a *timerAttempt) Close() rpc.Outcome         { return rpc.Unknown }

// engineWithFault returns an engine on two servers. The first to be dialled dies after four minutes.
func engineWithFault(t *testing.T) *engine.Engine {
	var first sync.Once
	e := engine.New(engine.Config{Grace: 2 * time.Minute, Slack: time.Minute, Route: route.Config{
		Servers: []route.Address{{Host: "a", Port: "1"}, {Host: "b", Port: "1"}},
		Dial: func(context.Context, string, route.Address, time.Duration) (route.Link, error) {
			l := new(timerLink)
			l.Context, l.end = context.WithCancelCause(context.Background())
			first.Do(func() { time.AfterFunc(4*time.Minute, func() { l.end(route.ErrLost) }) })
			return l, nil
		},
		Timeout: time.Minute, DialTimeout: time.Second, LeaderCheck: time.Second, Rebalance: time.Hour, Logger: slog.New(slog.DiscardHandler),
	}})
	t.Cleanup(e.Router.Close)
	return e
}

var fiveMinutePoll = &engine.Request{Kind: rpc.KindQuery, Index: 5, Wait: 5 * time.Minute}

func TestAPollKeepsItsDeadlineOnAnotherTransport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x, start := new(timerExchange), time.Now()

		require.NoError(t, new(engine.Call).Do(t.Context(), engineWithFault(t), fiveMinutePoll, x))

		assert.Equal(t, 5*time.Minute, time.Since(start))
		assert.Equal(t, []time.Duration{5 * time.Minute, time.Minute}, x.waits)
	})
}

func TestAWatchReadsBeforeItParksOnAnotherTransport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, x, w := engineWithFault(t), new(timerExchange), new(engine.Watch)
		for range 3 {
			index, err := w.Next(t.Context(), e, fiveMinutePoll, x)
			require.NoError(t, err)
			assert.EqualValues(t, 5, index)
		}
		assert.Equal(t, []time.Duration{0, 5 * time.Minute, 0, 5 * time.Minute}, x.waits)
	})
}

func TestTheEngineAndTheRouterImportNoTransport(t *testing.T) {
	for _, dir := range []string{".", "../route"} {
		pkg, err := build.ImportDir(dir, 0)
		require.NoError(t, err)
		require.NotEmpty(t, pkg.Imports)
		for _, path := range pkg.Imports {
			assert.NotRegexp(t, `/transport$|/yamux$|/codec$|^net/http`, path)
		}
	}
}
