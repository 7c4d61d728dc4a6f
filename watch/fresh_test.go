package watch_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/server"
	"github.com/punctual/punctual/watch"
)

// greatestAge samples a watch's age for a while.
func greatestAge(shared watch.Watch, d time.Duration) (age time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		time.Sleep(100 * time.Millisecond)
		age = max(age, time.Since(shared.Status().FreshAt))
	}
	return age
}

func shareOnFollower(t *testing.T, w world, stale bool) (*watch.Shared[reply], string) {
	follower := w.Followers()[0]
	c := w.Client(func(c *client.Config) { c.Servers = []string{follower} })
	shared := watch.Share(t.Context(), watchOn(c), request{query.Options{AllowStale: stale}})
	time.Sleep(10*time.Second + 300*time.Millisecond)
	return shared, follower
}

func TestAnIdleWatchStaysFreshWithARequestAMinute(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		age := greatestAge(w.share(t), 4*time.Minute)

		t.Log("greatest age:", age)
		assert.LessOrEqual(t, age, 2*time.Second)
		assert.LessOrEqual(t, len(w.Requests(get)), 2+4, "one read, one poll, and its repeats")
	})
}

func TestFreshAtStopsUnderAFaultAndGoesOnAfterIt(t *testing.T) {
	for name, test := range map[string]struct {
		fault func(w world, addr string)
		lag   time.Duration // for so long the server itself names a leader
	}{
		"freeze":      {fault: func(w world, addr string) { w.Freeze(addr) }},
		"partition":   {fault: func(w world, addr string) { w.Partition(addr) }},
		"isolation":   {fault: func(w world, addr string) { w.Isolate(addr) }, lag: time.Second},
		"lost leader": {fault: func(w world, _ string) { w.LoseLeader() }},
	} {
		for kind, stale := range map[string]bool{"stale": true, "consistent": false} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				inWorld(t, func(t *testing.T, w world) {
					shared, addr := shareOnFollower(t, w, stale)
					start := time.Now()

					test.fault(w, addr)
					time.Sleep(10 * time.Minute)

					assert.WithinRange(t, shared.Status().FreshAt, start.Add(-2*time.Second), start.Add(test.lag))
					assert.Error(t, shared.Status().Err)

					w.Heal()
					w.Elect()
					time.Sleep(time.Minute)
					assert.NoError(t, shared.Status().Err)
					assert.LessOrEqual(t, greatestAge(shared, 10*time.Second), 2*time.Second)
				})
			})
		}
	}
}

// The docs name these limits.
func TestWhatFreshAtCannotProve(t *testing.T) {
	t.Run("a follower that lags", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w world) {
			shared, addr := shareOnFollower(t, w, true)
			w.Lag(addr)

			index := w.value.Set("b")

			assert.LessOrEqual(t, greatestAge(shared, time.Minute), 2*time.Second)
			assert.Less(t, shared.Status().Index, index)
		})
	})
	t.Run("a server that has hung calls for less than a minute", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w world) {
			shared, addr := shareOnFollower(t, w, true)
			w.HangCalls(addr)
			w.value.Set("b") // the next poll hangs
			time.Sleep(time.Second)

			index := w.value.Set("c")

			assert.LessOrEqual(t, greatestAge(shared, 55*time.Second), 2*time.Second)
			assert.Less(t, shared.Status().Index, index)
			assert.Greater(t, greatestAge(shared, 30*time.Second), 10*time.Second, "the repeat of its poll shows it")
		})
	})
}

func TestAServiceWithNoLeaderStaysFresh(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		srv, err := server.New(server.Config{})
		require.NoError(t, err)
		defer srv.Close()
		var index server.Index
		index.Next()
		server.Handle(srv, get, func(ctx context.Context, req *request) (*reply, error) {
			return server.Block(ctx, req.Options, &index, func() (*reply, error) { return &reply{}, nil })
		})
		listener := wiretest.Listen(t)
		go srv.Serve(listener) //nolint:errcheck // it ends with Close
		c, err := client.New(client.Config{Servers: []string{"127.0.0.1:1"}, Dial: listener.Dial})
		require.NoError(t, err)
		defer c.Close()
		shared := watch.Share(t.Context(), watchOn(c), request{})

		age := greatestAge(shared, time.Minute)
		t.Log("greatest age:", age)
		assert.LessOrEqual(t, age, 3*time.Second)

		srv.Close()
		assert.GreaterOrEqual(t, greatestAge(shared, time.Minute), time.Minute)
	})
}

func TestAReplyThatTheSourceRefusesIsNotFresh(t *testing.T) {
	inWorld(t, func(t *testing.T, w world) {
		c := w.Client()
		shared := watch.Share(t.Context(), func(ctx context.Context, req request, opts ...client.WatchOption) updates {
			return func(yield func(client.Update[reply], error) bool) {
				for update, err := range client.Watch(ctx, c, get, req, opts...) {
					if err == nil && update.Reply.Value == "bad" {
						err = errors.New("refused")
					}
					if !yield(update, err) {
						return
					}
				}
			}
		}, request{})
		time.Sleep(time.Minute)

		w.value.Set("bad")

		assert.Equal(t, time.Hour, greatestAge(shared, time.Hour), "although its poll is parked on a healthy server")
	})
}

func TestASourceThatIgnoresItsOptionsIsAsFreshAsItsLastUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScript[string](t)
		s.set("a")
		time.Sleep(time.Hour)
		s.set("a")
		assert.Equal(t, time.Minute, greatestAge(s, time.Minute))
	})
}

func check(handler http.Handler) (int, string) {
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/ready", nil))
	return recorder.Code, recorder.Body.String()
}

func TestReadyHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		name, count := newScript[string](t), newScript[int](t)
		handler := watch.ReadyHandler(10*time.Second, name.Shared, count.Shared)
		expect := func(handler http.Handler, code int, body string) {
			t.Helper()
			gotCode, gotBody := check(handler)
			assert.Equal(t, code, gotCode)
			assert.Contains(t, gotBody, body)
		}

		name.set("a")
		expect(handler, 503, "watch 1: fresh, age 0s\nwatch 2: no state yet\n")
		count.set(1)
		name.fail(errors.New("down\x1b[2J\nstack"))
		time.Sleep(10 * time.Second)
		expect(handler, 200, `watch 1: fresh, age 10s: down\x1b[2J`+"\nwatch 2: fresh, age 10s\n")
		time.Sleep(time.Millisecond)
		count.set(1)
		expect(handler, 503, "watch 1: too old, age 10.001s")
		name.set("a")
		expect(handler, 200, "watch 1: fresh")
		count.end()
		expect(handler, 503, "watch 2: ended")

		expect(watch.ReadyHandler(time.Second), 500, "no watches")
		expect(watch.ReadyHandler(time.Second, nil), 500, "watch 1 of 1 is nil")
		expect(watch.ReadyHandler(0, name.Shared), 500, "maxAge must be positive")
	})
}
