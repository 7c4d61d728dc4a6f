package httpapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (w *world) restartAt(a *agent, at time.Duration) {
	time.AfterFunc(at, a.kill)
	time.AfterFunc(at+time.Second, a.restart)
}

func (w *world) queries() (queries []string) {
	for _, r := range w.seen() {
		queries = append(queries, r.URL.RawQuery)
	}
	return queries
}

func TestAnOfferOfH2CLeavesAPollAPoll(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		req := w.request(http.MethodGet, minutePoll, nil)
		req.Header = http.Header{"Connection": {"Upgrade, HTTP2-Settings"}, "Upgrade": {"h2c"}, "Http2-Settings": {"AAMAAABk"}}
		time.AfterFunc(30*time.Second, w.a.kill)

		assertPunctual(t, time.Minute, send(w.client(), req))
		assert.Empty(t, w.seen()[0].Header.Get("Upgrade"), "a gateway might accept it")
		assert.Len(t, req.Header, 3, "the caller's request is not changed")
	})
}

func TestAPostCanBeAPoll(t *testing.T) {
	for _, path := range []string{"/v1/discovery-chain/web", "/v1/jobs/statuses"} {
		inWorld(t, func(t *testing.T, w *world) {
			time.AfterFunc(30*time.Second, w.a.kill)

			assertPunctual(t, time.Minute, send(w.client(), w.request(http.MethodPost, path+"?index=10&wait=1m", strings.NewReader("{}"))))
			assert.Equal(t, "{}", w.seen()[1].body)
		})
	}
}

func TestAPollOnAHashKeepsItsDeadlineAndSeesAChange(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
			r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "hash=h", "index=", 1)
			rw.Header().Set("X-Consul-ContentHash", fmt.Sprint("h", w.a.block(r)))
		})
		c := w.client()
		poll := func() result { return w.get(c, "/v1/agent/service/web?hash=h10&wait=1m") }

		for _, fault := range []time.Duration{30 * time.Second, time.Minute - time.Second/2} {
			w.restartAt(w.a, fault)
			r := poll()
			assert.Equal(t, "h10", r.header.Get("X-Consul-ContentHash"))
			assertBetween(t, time.Minute, max(time.Minute+slack, fault+2*time.Second), r.took)
		}

		time.AfterFunc(time.Second, w.write)
		r := poll()
		assert.Equal(t, "h11", r.header.Get("X-Consul-ContentHash"))
		assert.Equal(t, time.Second, r.took)
	})
}

func TestWhatIsSentAgainDependsOnThePathAndNotTheMethod(t *testing.T) {
	for line, again := range map[string]bool{
		"PUT /v1/search": true, "POST /v1/jobs/parse": true, "PUT /v1/validate/job": true, "GET /v1/client/stats": true, "GET /v1/unknown/path": true,
		"GET /v1/client/gc": false, "GET /v1/client/allocation/id/gc": false, "PUT /v1/jobs": false, "PUT /v1/unknown/path": false,
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.a.handle(func(http.ResponseWriter, *http.Request) {
				w.a.handle(nil)
				panic(http.ErrAbortHandler)
			})
			method, path, _ := strings.Cut(line, " ")

			r := send(w.client(), w.request(method, path, nil))

			assert.Equal(t, again, r.err == nil, line)
			assert.Equal(t, again, len(w.seen()) == 2, line)
		})
	}
}

func TestAPreparedQueryIsNeitherHeldBackNorPutToTheLeader(t *testing.T) {
	for _, query := range []string{"index=1&wait=1m", "index=9&wait=1m", "stale", "cached"} {
		inWorld(t, func(t *testing.T, w *world) {
			w.a.handle(func(rw http.ResponseWriter, _ *http.Request) { rw.Header().Set("X-Consul-Index", "1") })

			r := w.get(w.client(), "/v1/query/q/execute?"+query)

			assert.Equal(t, "1", r.index())
			assert.Zero(t, r.took)
			assert.Equal(t, []string{query}, w.queries())
		})
	}
}

func TestAServerMayBlockWhereTheTableSaysThatItDoesNot(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		assert.Equal(t, "10", w.get(w.client(), "/v1/partitions?index=10&wait=1m").index())
		assert.Equal(t, []string{"index=10&wait=1m"}, w.queries(), "its silence starts no trial")
	})
}

func TestCachedIsNeverPutToTheLeader(t *testing.T) {
	for _, target := range []string{"cached", "cached&stale", "cached&index=20&wait=2s"} {
		for _, status := range []int{http.StatusOK, http.StatusForbidden} {
			inWorld(t, func(t *testing.T, w *world) {
				w.a.handle(func(rw http.ResponseWriter, _ *http.Request) {
					rw.Header().Set("X-Consul-Index", "1")
					rw.Header().Set("X-Consul-KnownLeader", "true")
					rw.WriteHeader(status)
				})

				assert.Equal(t, status, w.get(w.client(), "/v1/health/service/web?"+target).status)
				for _, query := range w.queries() {
					assert.Contains(t, query, "cached")
					assert.NotContains(t, query, "leader")
				}
			})
		}
	}
}

// Under discovery_max_stale, a follower answers unless the request says otherwise.
func TestAConfirmationReachesConsulsLeader(t *testing.T) {
	for _, mode := range []string{"", "&stale", "&stale=false", "&max_stale=1h"} {
		inWorld(t, func(t *testing.T, w *world) {
			w.a.handle(func(rw http.ResponseWriter, r *http.Request) {
				rw.Header().Set("X-Consul-Index", map[bool]string{false: "7", true: "10"}[r.URL.RawQuery == "leader"])
			})

			assertPunctual(t, 0, w.get(w.client(), "/v1/health/service/web?index=9&wait=1m"+mode))
		})
	}
}

func TestADenialIsPutToTheLeaderOnlyIfTheCallerAskedForStale(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.a.handle(failWith(http.StatusForbidden, "Permission denied"))

		assert.Equal(t, http.StatusForbidden, w.get(w.client(), "/v1/catalog/nodes").status)
		assert.Len(t, w.seen(), 1)
	})
}

func TestAnUnknownPathStaysOnItsHostAndIsPassedThrough(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client()
		w.restartAt(w.b, 30*time.Second)
		assertPunctual(t, time.Minute, w.get(c, "http://b:1/v1/unknown/path?index=10&wait=1m"))

		w.b.handle(func(rw http.ResponseWriter, r *http.Request) {
			rw.(http.Flusher).Flush()
			<-r.Context().Done()
		})
		reply, err := c.Do(w.request(http.MethodGet, "http://b:1/v1/unknown/path?index=10", nil))
		require.NoError(t, err, "an endless reply begins")
		reply.Body.Close()

		assert.Empty(t, strings.Trim(w.agentsAsked(), "b"))
	})
}

func TestAnAgentsOwnFailuresAreRetriedAndOnlyARefusedWriteIsSentAgain(t *testing.T) {
	for text, refusal := range map[string]bool{
		"rpc error: code = Unavailable desc = error reading from server: EOF":      false,
		"rpc error: code = Canceled desc = grpc: the client connection is closing": false,
		"Server error authenticating request\n":                                    true,
		"no servers":                                                               true,
	} {
		inWorld(t, func(t *testing.T, w *world) {
			c := w.client(servers())
			failOnce := func(rw http.ResponseWriter, r *http.Request) {
				w.a.handle(nil)
				failWith(http.StatusInternalServerError, text)(rw, r)
			}
			w.a.handle(failOnce)
			assertPunctual(t, time.Minute, w.get(c, minutePoll))

			w.a.handle(failOnce)
			assert.Equal(t, refusal, w.put(c, "/v1/kv/k", "value").status == http.StatusOK, text)
		})
	}
}
