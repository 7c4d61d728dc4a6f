package otel_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/otel"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
	"github.com/punctual/punctual/watch"
)

func TestAPollAcrossAKillIsOneCallWithItsAttemptsBeneath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTelemetry(t)
		cluster, index := startCluster(t)
		time.AfterFunc(4*time.Minute, func() {
			assert.Equal(t, 1.0, m.value("punctual_client_polls_parked"))
			cluster.Kill(cluster.Requests(get)[0].Server)
		})
		ctx, outer := m.tracers.Tracer("test").Start(t.Context(), "outer")

		_, err := client.Call(ctx, cluster.Client(m.instrument), get, getRequest{Options: query.Options{MinQueryIndex: index, AllowStale: true}})

		require.NoError(t, err)
		calls, attempts := m.named("Item.Get"), m.named("Item.Get attempt")
		require.Len(t, calls, 1)
		assert.Equal(t, outer.SpanContext(), calls[0].Parent())
		assert.Equal(t, codes.Unset, calls[0].Status().Code)
		require.GreaterOrEqual(t, len(attempts), 2)
		lost := slices.IndexFunc(attempts, func(a sdktrace.ReadOnlySpan) bool {
			return slices.Contains(a.Attributes(), attribute.String("error.type", "connection_lost"))
		})
		assert.Equal(t, codes.Error, attempts[lost].Status().Code)
		for _, attempt := range attempts {
			assert.Equal(t, calls[0].SpanContext(), attempt.Parent())
		}
		assert.Len(t, m.spans.Started(), len(m.spans.Ended())+1, "only outer is still open")

		assert.Equal(t, 1.0, m.value("punctual_client_retries_total", `punctual_reason="connection_lost"`))
		assert.Equal(t, 1.0, m.value("punctual_client_poll_lateness_seconds_bucket", `le="0.05"`))
		assert.Zero(t, m.value("punctual_client_polls_parked"))
		assert.Zero(t, m.value("rpc_client_call_duration_seconds_count"), "a poll's length is no latency")
	})
}

func TestAFailureIsCountedWithoutItsText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTelemetry(t)
		cluster, _ := startCluster(t)

		_, err := client.Call(t.Context(), cluster.Client(m.instrument), get, getRequest{Key: secret})

		require.ErrorContains(t, err, secret)
		assert.Equal(t, 1.0, m.value("rpc_client_call_duration_seconds_count", `error_type="rejected"`, `rpc_method="Item.Get"`))
		assert.Equal(t, codes.Error, m.named("Item.Get")[0].Status().Code)
		assert.NotContains(t, m.recorded(), secret)
	})
}

func TestMovesAreCountedByReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTelemetry(t)
		cluster, _ := startCluster(t)
		c := cluster.Client(m.instrument, func(config *client.Config) { config.Servers = cluster.Addrs()[:1] })
		_, err := client.Call(t.Context(), c, get, getRequest{})
		require.NoError(t, err)

		require.NoError(t, c.SetServers(cluster.Addrs()[1:]))
		time.Sleep(time.Second)

		assert.Equal(t, 1.0, m.value("punctual_client_moves_total", `punctual_reason="removed"`))
	})
}

func TestExistingHooksRunWithinTheSpanEvenIfTheyPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTelemetry(t)
		cluster, _ := startCluster(t)
		var recording bool
		c := cluster.Client(func(config *client.Config) {
			config.Hooks.CallStart = func(context.Context, client.CallStartEvent) context.Context { panic("at the start") }
			config.Hooks.AttemptStart = func(context.Context, client.AttemptStartEvent) context.Context { return context.Background() }
			config.Hooks.Call = func(e client.CallEvent) {
				recording = trace.SpanFromContext(e.Context).IsRecording()
				panic("at the end")
			}
		}, m.instrument)

		_, err := client.Call(t.Context(), c, get, getRequest{})

		require.NoError(t, err)
		assert.True(t, recording)
		assert.Len(t, m.spans.Ended(), 2)
	})
}

func TestATraceGoesOnInTheHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTelemetry(t)
		var inHandler trace.SpanContext
		var tenant string
		var failure error
		cluster := clustertest.New(t, clustertest.Config{NewServer: func(context.Context) (*server.Server, error) {
			s, err := server.New(server.Config{Interceptors: []server.Interceptor{otel.Interceptor(m.options...)}})
			if err == nil {
				server.Handle(s, get, func(ctx context.Context, _ *getRequest) (*getReply, error) {
					inHandler, tenant = trace.SpanContextFromContext(ctx), server.MetadataOf(ctx)["tenant"]
					return nil, failure
				})
			}
			return s, err
		}})
		ctx := client.WithOptions(t.Context(), client.CallOptions{Metadata: map[string]string{"tenant": "a"}})

		_, err := client.Call(ctx, cluster.Client(m.instrument), get, getRequest{})
		require.NoError(t, err)
		_, err = client.Call(ctx, cluster.Client(), rpc.Read[query.NoWait, string](secret), query.NoWait{})
		require.ErrorIs(t, err, rpc.ErrUnknownMethod)

		handled := m.named("Item.Get")[0]
		assert.Equal(t, trace.SpanKindServer, handled.SpanKind())
		assert.Equal(t, handled.SpanContext(), inHandler)
		assert.Equal(t, m.named("Item.Get attempt")[0].SpanContext().WithRemote(true), handled.Parent())
		assert.Equal(t, "a", tenant)
		assert.Equal(t, codes.Error, m.named("_OTHER")[0].Status().Code)
		assert.Contains(t, m.named("_OTHER")[0].Attributes(), attribute.String("error.type", "unknown_method"))
		assert.Len(t, m.spans.Ended(), 4, "the clients' own checks have no spans")

		failure = fmt.Errorf("%w: %w", rpc.ErrNotFound, rpc.NewCode("no_item"))
		_, err = client.Call(ctx, cluster.Client(), get, getRequest{})
		require.ErrorIs(t, err, rpc.ErrNotFound)
		assert.Contains(t, m.spans.Ended()[4].Attributes(), attribute.String("error.type", "no_item"))
		assert.NotContains(t, m.recorded(), secret)
	})
}

func TestTheAgeOfASharedWatchGrowsOnlyInAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTelemetry(t)
		cluster, _ := startCluster(t)
		ctx, cancel := context.WithCancel(t.Context())
		shared := watch.Share(ctx, watchOf(cluster.Client()), getRequest{})
		require.NoError(t, otel.ObserveWatch(ctx, "items", shared, m.options...))

		time.Sleep(time.Minute)
		assert.LessOrEqual(t, m.value("punctual_watch_age_seconds", `punctual_watch="items"`), 1.0)
		cluster.Freeze()
		time.Sleep(time.Minute)
		assert.InDelta(t, 60, m.value("punctual_watch_age_seconds", `punctual_watch="items"`), 1)
		cancel()
		synctest.Wait()
		assert.NotContains(t, m.scrape(), "punctual_watch_age")

		assert.ErrorIs(t, otel.ObserveWatch(ctx, "items", (*watch.Shared[getReply])(nil)), rpc.ErrInvalid)
	})
}

func TestHTTPLabelsAreBoundedAndHoldNoKeyOrToken(t *testing.T) {
	m := newTelemetry(t)
	var failed atomic.Bool
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v1/kv/") && !failed.Swap(true) {
			http.Error(w, "No cluster leader", http.StatusInternalServerError)
		} else {
			fmt.Fprint(w, `"leader:1"`)
		}
	}))
	defer agent.Close()
	transport, err := httpapi.New(httpapi.Config{Hooks: otel.Hooks(client.Hooks{}, m.options...)})
	require.NoError(t, err)
	defer transport.Close()
	fetch := func(path string) {
		reply, err := transport.Client().Get(agent.URL + path)
		require.NoError(t, err)
		reply.Body.Close()
	}

	fetch("/v1/kv/" + secret + "?token=" + secret)
	for i := range 300 {
		fetch(fmt.Sprintf("/v1/x%c%c", 'a'+i/26, 'a'+i%26))
		fetch(fmt.Sprintf("/v1/job/%d/summary", i))
	}

	assert.Equal(t, 1.0, m.value("http_client_request_duration_seconds_count", `http_request_method="GET"`, `url_template="/v1/kv"`))
	assert.Positive(t, m.value("punctual_client_retries_total", `punctual_reason="no_leader"`))
	attempts := m.named("GET /v1/kv attempt")
	require.GreaterOrEqual(t, len(attempts), 2)
	assert.Equal(t, m.named("GET /v1/kv")[0].SpanContext(), attempts[1].Parent())
	assert.Equal(t, 300.0, m.value("http_client_request_duration_seconds_count", `url_template="/v1/job/*/summary"`))
	assert.Equal(t, 2, strings.Count(m.scrape(), "http_client_request_duration_seconds_count{"), "an unknown path may block, so it has no latency")
	assert.Len(t, m.named("GET /"), 300)
	assert.NotContains(t, m.recorded(), secret)
}
