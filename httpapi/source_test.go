package httpapi_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/watch"
)

// getWith is a call as the official clients make and report it.
func getWith(c *http.Client) func(context.Context, string, uint64) (string, uint64, error) {
	return func(ctx context.Context, target string, index uint64) (string, uint64, error) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://a:1%s&index=%d", target, index), nil)
		reply, err := c.Do(req)
		if err != nil {
			return "", 0, err
		}
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		if err == nil && reply.StatusCode != http.StatusOK {
			err = fmt.Errorf("Unexpected response code: %d (%s)", reply.StatusCode, body)
		}
		index, _ = strconv.ParseUint(reply.Header.Get("X-Consul-Index"), 10, 64)
		return string(body), index, err
	}
}

// followed is what a source has yielded.
type followed struct {
	client.Freshness
	mu    sync.Mutex
	lines []string
}

func followSource(t *testing.T, c *http.Client, target string, opts ...client.WatchOption) *followed {
	f := new(followed)
	go func() {
		for update, err := range httpapi.Source(getWith(c))(t.Context(), target, append(opts, client.TrackFreshness(&f.Freshness))...) {
			var line string
			switch {
			case errors.Is(err, rpc.ErrUnavailable):
				line = "OUTAGE"
			case err != nil:
				line = "ERROR"
			case update.Reset:
				line = "RESET " + *update.Reply
			default:
				line = *update.Reply
			}
			f.mu.Lock()
			f.lines = append(f.lines, line)
			f.mu.Unlock()
		}
	}()
	return f
}

// after lets time pass, and returns what is new.
func (f *followed) after(d time.Duration) (lines []string) {
	time.Sleep(d)
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	lines, f.lines = f.lines, nil
	return lines
}

func overEitherTransport(t *testing.T, test func(t *testing.T, w *world, c *http.Client, ours bool)) {
	t.Run("ours", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world) { test(t, w, w.client(servers("http://a:1")), true) })
	})
	t.Run("another", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world) {
			plain := &http.Transport{DialContext: w.dial}
			t.Cleanup(plain.CloseIdleConnections)
			test(t, w, &http.Client{Transport: plain}, false)
		})
	})
}

func TestASourceYieldsEachChangeAndIsFreshWhileIdle(t *testing.T) {
	overEitherTransport(t, func(t *testing.T, w *world, c *http.Client, ours bool) {
		all, changes := followSource(t, c, "/v1/kv/a?"), followSource(t, c, "/v1/kv/b?", client.OnlyChanges())
		assert.Equal(t, []string{"a"}, all.after(time.Second))
		w.write()
		assert.Equal(t, []string{"a"}, all.after(time.Second))
		assert.Empty(t, all.after(12*time.Minute+30*time.Second))
		assert.Equal(t, []string{"a"}, changes.after(0))

		if age := time.Since(all.At()); ours {
			assert.LessOrEqual(t, age, 2*time.Second)
		} else {
			assertBetween(t, time.Minute, 5*time.Minute, age)
		}
	})
}

func TestASourceReportsAnOutageOnceInEachGrace(t *testing.T) {
	overEitherTransport(t, func(t *testing.T, w *world, c *http.Client, _ bool) {
		f := followSource(t, c, "/v1/kv/a?")
		f.after(time.Minute)

		w.a.kill()
		assert.Empty(t, f.after(grace-4*time.Second))
		w.a.restart()
		assert.Empty(t, f.after(time.Minute), "a short one is invisible")

		w.a.kill()
		assert.Equal(t, []string{"OUTAGE"}, f.after(grace+3*time.Second))
		assert.InDelta(t, 4, len(f.after(4*grace)), 1)
		assert.Greater(t, time.Since(f.At()), 5*grace)
		w.a.restart()
		assert.Contains(t, f.after(3*time.Second), "a", "although nothing has changed")
	})
}

func TestASourceReportsADenialAtOnceAndDoesNotSpin(t *testing.T) {
	overEitherTransport(t, func(t *testing.T, w *world, c *http.Client, _ bool) {
		w.a.handle(failWith(http.StatusForbidden, "Permission denied"))
		f := followSource(t, c, "/v1/kv/a?")
		assert.Equal(t, []string{"ERROR"}, f.after(time.Second))
		assert.Len(t, f.after(time.Minute), 4)
		assert.Less(t, len(w.seen()), 12)
	})
}

func TestASourceFollowsARebuiltCluster(t *testing.T) {
	overEitherTransport(t, func(t *testing.T, w *world, c *http.Client, _ bool) {
		f := followSource(t, c, "/v1/kv/a?")
		f.after(time.Minute)
		w.locked(func() { w.index = 3 })
		w.a.disconnect()

		lines := f.after(10 * time.Second)
		if len(lines) == 0 { // package http sends a GET again by itself, so nothing shows that the connection was lost
			lines = f.after(6 * time.Minute)
		}
		assert.Equal(t, []string{"RESET a"}, lines)
		w.write()
		assert.Equal(t, []string{"a"}, f.after(time.Second))
	})
}

func TestASourceAsksTheLeaderBeforeItGoesBack(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
			switch {
			case r.FormValue("index") != "0":
				http.Error(rw, "wrong", http.StatusBadRequest)
			case r.Form.Has("stale"):
				rw.Header().Set("X-Consul-Index", "4")
				fmt.Fprint(rw, "behind")
			default:
				rw.Header().Set("X-Consul-Index", "10")
				fmt.Fprint(rw, "leader")
			}
		})
		f := followSource(t, w.client(servers("http://a:1")), "/v1/kv/a?stale", client.StartFromLeader())

		assert.Equal(t, []string{"leader", "ERROR", "leader", "ERROR"}, f.after(grace+time.Second))
	})
}

func TestASourceSeesContentsChangeAtTheSameIndexAndPacesItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, start := 0, time.Now()
		source := httpapi.Source(func(context.Context, struct{}, uint64) (int, uint64, error) {
			calls++
			return calls, 0, nil
		})
		for update, err := range source(t.Context(), struct{}{}, client.MinInterval(time.Second)) {
			require.NoError(t, err)
			if require.Equal(t, calls, *update.Reply); calls == 13 {
				break
			}
		}
		assert.Equal(t, 10*time.Second, time.Since(start))
	})
}

func TestSourcesThatTakeTurnsStayFresh(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		source := httpapi.Source(getWith(w.client(servers("http://a:1"), func(c *httpapi.Config) { c.MaxConns = 8 })))
		var all []*watch.Shared[string]
		for i := range 30 {
			all = append(all, watch.Share(t.Context(), source, fmt.Sprintf("/v1/kv/%d?", i)))
		}
		time.Sleep(2 * time.Minute)
		for _, shared := range all {
			assert.NoError(t, shared.Status().Err)
			assert.Less(t, time.Since(shared.Status().FreshAt), 3*time.Second)
		}
	})
}
