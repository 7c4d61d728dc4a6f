package proxy_test

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPollKeepsItsDeadlineWhenItsAgentDies(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.handle(blocking)
		time.AfterFunc(50*time.Minute, func() { w.agents["a"].Close() })
		deadline := time.Now().Add(time.Hour) // longer than any timeout of the proxy's

		reply, _ := w.get("/v1/kv/key?index=7&wait=1h")

		assert.Equal(t, http.StatusOK, reply.StatusCode)
		assert.Equal(t, "7", reply.Header.Get("X-Consul-Index"))
		assert.WithinRange(t, time.Now(), deadline, deadline.Add(50*time.Millisecond))
		requests := w.seen()
		assert.Equal(t, "a", requests[0].agent)
		assert.Equal(t, "b", requests[len(requests)-1].agent)
	})
}

func TestRequestArrivesAsItWasSent(t *testing.T) {
	const target = "/v1/kv/a%2Fb//c?cas=1;2&z=%zz&token=mine"
	inWorld(t, func(t *testing.T, w *world) {
		w.put(target, "X-Consul-Token: mine", "Accept-Encoding: gzip", "User-Agent: mine").reply()

		requests := w.seen()
		require.Len(t, requests, 1)
		assert.Equal(t, "PUT "+target, requests[0].Method+" "+requests[0].RequestURI)
		assert.Equal(t, "a:1", requests[0].Host)
		assert.Equal(t, "value", requests[0].body)
		assert.Equal(t, http.Header{
			"X-Consul-Token": {"mine"}, "Accept-Encoding": {"gzip"}, "User-Agent": {"mine"}, "Content-Length": {"5"},
		}, requests[0].Header)
	})
}

func TestNoTokenAndNoForwardingHeaderIsAdded(t *testing.T) {
	t.Setenv("NOMAD_TOKEN", "the proxy's")
	t.Setenv("CONSUL_HTTP_TOKEN", "the proxy's")
	inWorld(t, func(t *testing.T, w *world) {
		w.get("/v1/jobs", "X-Nomad-Token: another client's")
		w.get("/v1/jobs", "X-Forwarded-For: 127.0.0.9", "X-Forwarded-Host: other", "X-Forwarded-Proto: https", "Forwarded: for=127.0.0.9")

		last := w.seen()[1]
		assert.Equal(t, "/v1/jobs", last.RequestURI)
		assert.Equal(t, http.Header{"Accept-Encoding": {"identity"}}, last.Header)
	})
}

func TestAnswerComesBackAsItCame(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Content-Type"] = nil
			w.Header()["X-Twice"] = []string{"1", "2"}
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(w, "Permission denied")
		})

		reply, body := w.get("/v1/jobs")

		assert.Equal(t, http.StatusForbidden, reply.StatusCode)
		assert.Equal(t, "Permission denied", body)
		reply.Header.Del("Date")
		assert.Equal(t, http.Header{"X-Twice": {"1", "2"}, "Content-Length": {"17"}}, reply.Header)
	})
}

func TestExpectIsAnsweredOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		x := w.send("PUT /v1/kv/key", "", "Content-Length: 5", "Expect: 100-continue")
		require.Equal(t, http.StatusContinue, x.header().StatusCode)
		_, _ = io.WriteString(x, "value")

		reply, _ := x.reply()
		assert.Equal(t, http.StatusOK, reply.StatusCode)
		assert.Equal(t, "value", w.seen()[0].body)
	})
}

func TestFirstServerMayBeASocketOrHaveAPrefix(t *testing.T) {
	for server, want := range map[string]string{"unix:///run/a": "/v1/agent/self", "http://a:1/consul/": "/consul/v1/agent/self"} {
		inWorldWith(t, setup{servers: []string{server, "http://b:1"}}, func(t *testing.T, w *world) {
			reply, _ := w.get("/v1/agent/self")

			require.Equal(t, http.StatusOK, reply.StatusCode)
			assert.Equal(t, "a "+want, w.seen()[0].agent+" "+w.seen()[0].RequestURI)
		})
	}
}

func TestAPrefixMayHaveAV1OfItsOwn(t *testing.T) {
	const prefix = "/api/v1/proxy/services/consul:http"
	inWorldWith(t, setup{servers: []string{"http://a:1" + prefix}}, func(t *testing.T, w *world) {
		w.handle(ticking)

		line, err := bufio.NewReader(w.send("GET /v1/agent/monitor", "").header().Body).ReadString('\n')

		require.NoError(t, err)
		assert.Equal(t, "tick\n", line)
		assert.Equal(t, prefix+"/v1/agent/monitor", w.seen()[0].RequestURI)
	})
}

func TestOnlyTheFirstServerAnswersForTheAgent(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.agents["a"].Close()

		local, _ := w.get("/v1/agent/services")
		shared, _ := w.get("/v1/catalog/services")

		assert.Equal(t, http.StatusInternalServerError, local.StatusCode)
		assert.Equal(t, http.StatusOK, shared.StatusCode)
	})
}

func TestStreamIsPassedOnAtOnce(t *testing.T) {
	for name, length := range map[string]string{"chunked": "", "of known length": "1000"} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.handle(func(w http.ResponseWriter, r *http.Request) {
					if length != "" {
						w.Header().Set("Content-Length", length)
					}
					ticking(w, r)
				})
				start := time.Now()
				x := w.send("GET /v1/event/stream?index=5", "")
				lines := bufio.NewScanner(x.header().Body)

				for minute := range 30 {
					require.True(t, lines.Scan(), lines.Err())
					require.Equal(t, time.Duration(minute)*time.Minute, time.Since(start))
				}

				x.Close()
				assert.Error(t, w.seen()[0].Context().Err(), "the stream ends with its client")
			})
		})
	}
}

func TestStreamThatIsCutDoesNotLookComplete(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.handle(ticking)
		time.AfterFunc(time.Second, func() { w.agents["a"].Close() })

		body, err := io.ReadAll(w.send("GET /v1/snapshot", "").header().Body)

		assert.Equal(t, "tick\n", string(body))
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	})
}

func TestWebsocketPassesThrough(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.handle(echoing)
		x := w.send("GET /v1/client/allocation/id/exec", "", upgrade...)
		require.Equal(t, http.StatusSwitchingProtocols, x.header().StatusCode)

		for _, line := range []string{"first\n", "after an hour\n"} {
			_, _ = io.WriteString(x, line)
			echo, err := x.reader.ReadString('\n')
			require.NoError(t, err)
			assert.Equal(t, line, echo)
			time.Sleep(time.Hour)
		}
	})
}

// Java's client and curl --http2 add these headers to every request.
func TestAnOfferOfH2CIsAnOrdinaryRequest(t *testing.T) {
	offer := []string{"Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"}
	inWorld(t, func(t *testing.T, w *world) {
		w.handle(blocking)
		time.AfterFunc(time.Minute, func() { w.agents["a"].Close() })
		deadline := time.Now().Add(2 * time.Minute)

		reply, _ := w.get("/v1/kv/key?index=7&wait=2m", offer...)

		assert.Equal(t, http.StatusOK, reply.StatusCode)
		assert.WithinRange(t, time.Now(), deadline, deadline.Add(50*time.Millisecond))
		assert.Equal(t, http.Header{"Accept-Encoding": {"identity"}}, w.seen()[0].Header)

		poll := w.send("GET /v1/kv/key?index=7", "", offer...)
		w.seen()
		w.stop()
		reply, body := poll.reply()
		assert.Equal(t, "punctual proxy: shutting down\n", body, "it is not waited for, as a write would be")
		assert.Empty(t, reply.Header.Get("X-Punctual-Outcome"))
	})
}

func TestRedirectToAServerLeadsBackToTheProxy(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for location, want := range map[string]string{
			"/ui/":                     "/ui/",
			"http://a:1/ui/?x=%2F#top": "/ui/?x=%2F#top",
			"http://B:1":               "/",
			"//b:1/v1/kv/a%2Fb":        "/v1/kv/a%2Fb",
			"http://a:1//other/":       "/other/",
			"http://a:2/":              "http://a:2/",
			"http://other:1/":          "http://other:1/", // nor does the proxy follow it
		} {
			w.handle(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", location)
				w.WriteHeader(http.StatusTemporaryRedirect)
			})
			reply, _ := w.get("/v1/jobs")
			assert.Equal(t, http.StatusTemporaryRedirect, reply.StatusCode)
			assert.Equal(t, want, reply.Header.Get("Location"), location)
		}
	})
}

func TestFailureSaysWhatBecameOfTheRequest(t *testing.T) {
	const target = "/v1/kv/private-key?token=secret-in-query"
	tokens := []string{"X-Consul-Token: secret-in-header", "Authorization: Bearer secret-of-bearer"}
	read := func(w *world) *exchange { return w.send("GET "+target, "", tokens...) }
	write := func(w *world) *exchange { return w.put(target, tokens...) }
	quoting := func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "\x1b[2J"+r.URL.RawQuery+r.Header.Get("X-Consul-Token")+r.Header.Get("Authorization")[7:]+"\r\n\r\n")
	}
	for name, c := range map[string]struct {
		agent         http.HandlerFunc // nil if none is up
		send          func(*world) *exchange
		status        int
		outcome, says string
	}{
		"a read with no server":   {nil, read, 500, "", "connection refused"},
		"a write with no server":  {nil, write, 500, "not-applied", "the write was not applied"},
		"a PUT that only reads":   {nil, func(w *world) *exchange { return w.put("/v1/search") }, 500, "", "connection refused"},
		"a GET that writes":       {hangingUp, func(w *world) *exchange { return w.send("GET /v1/client/gc", "") }, 500, "unknown", "it may have been applied"},
		"a write that is cut":     {hangingUp, write, 500, "unknown", "it may have been applied"},
		"an upgrade that is cut":  {hangingUp, func(w *world) *exchange { return w.send("GET "+target, "", upgrade...) }, 500, "unknown", "it may have been applied"},
		"a reply that is no HTTP": {quoting, read, 500, "", "malformed HTTP"},
		"a reply that is too large": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000000000")
		}, read, 500, "", "the reply has more than"},
		"a malformed body": {hangingUp, func(w *world) *exchange {
			return w.send("PUT "+target, "no chunk\r\n", "Transfer-Encoding: chunked")
		}, 400, "not-applied", "cannot read the request's body"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				if w.handle(c.agent); c.agent == nil {
					w.agents["a"].Close()
					w.agents["b"].Close()
				}

				reply, body := c.send(w).reply()

				assert.Equal(t, c.status, reply.StatusCode)
				assert.Equal(t, c.outcome, reply.Header.Get("X-Punctual-Outcome"))
				assert.True(t, strings.HasPrefix(body, "punctual proxy: "), body)
				for _, text := range []string{body, w.logged()} {
					assert.Contains(t, text, c.says)
					assert.NotRegexp(t, "secret|private|\x1b", text)
				}
				if c.outcome == "unknown" {
					assert.Len(t, w.seen(), 1, "it is not sent again")
				}
			})
		})
	}
}

func TestClientThatLeavesIsNotLoggedAndItsPollRunsOut(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.handle(blocking)
		x := w.send("GET /v1/jobs?index=7", "")
		poll := w.seen()[0]
		require.NoError(t, poll.Context().Err())

		x.Close()

		assert.Empty(t, w.logged())
		time.Sleep(6 * time.Minute)
		assert.Error(t, poll.Context().Err())
		assert.Len(t, w.seen(), 1)
	})
}

func TestClientThatSendsNothingIsDropped(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		conn, err := w.front.Dial(t.Context(), "", "")
		require.NoError(t, err)
		start := time.Now()

		_, err = io.ReadAll(conn)

		assert.NoError(t, err)
		assert.Equal(t, 10*time.Second, time.Since(start))
	})
}
