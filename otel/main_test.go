package otel_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/require"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/otel"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// secret stands for a token, a key or an ID. It must show in no span and no metric.
const secret = "s3cr3t-7f3a"

type (
	getRequest struct {
		query.Options
		Key string
	}
	getReply struct{ query.Meta }
)

type updates = iter.Seq2[client.Update[getReply], error]

var get = rpc.Query[getRequest, getReply]("Item.Get")

// telemetry is the real SDK, with a Prometheus exporter.
type telemetry struct {
	t       *testing.T
	options []otel.Option
	tracers *sdktrace.TracerProvider
	spans   *tracetest.SpanRecorder
	page    http.Handler
}

func newTelemetry(t *testing.T) *telemetry {
	registry, spans := prometheus.NewRegistry(), tracetest.NewSpanRecorder()
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	require.NoError(t, err)
	tracers, meters := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)), sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	return &telemetry{
		t: t, tracers: tracers, spans: spans, page: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		options: []otel.Option{otel.WithTracerProvider(tracers), otel.WithMeterProvider(meters)},
	}
}

func (m *telemetry) instrument(config *client.Config) {
	config.Hooks = otel.Hooks(config.Hooks, m.options...)
}

func (m *telemetry) scrape() string {
	recorder := httptest.NewRecorder()
	m.page.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	page, err := io.ReadAll(recorder.Body)
	require.NoError(m.t, err)
	return string(page)
}

// value sums the series of a metric whose lines hold all the labels.
func (m *telemetry) value(name string, labels ...string) (sum float64) {
lines:
	for line := range strings.Lines(m.scrape()) {
		if !strings.HasPrefix(line, name+"{") {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(line, label) {
				continue lines
			}
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		require.NoError(m.t, err)
		sum += value
	}
	return sum
}

func (m *telemetry) named(name string) (spans []sdktrace.ReadOnlySpan) {
	for _, span := range m.spans.Ended() {
		if span.Name() == name {
			spans = append(spans, span)
		}
	}
	return spans
}

// recorded is all that an exporter would see.
func (m *telemetry) recorded() string {
	all := m.scrape()
	for _, span := range m.spans.Ended() {
		all += span.Name() + span.Status().Description
		for _, a := range span.Attributes() {
			all += a.Value.String()
		}
		require.Empty(m.t, span.Events())
	}
	return all
}

// startCluster serves get, which fails for the key secret and quotes it.
func startCluster(t *testing.T) (*clustertest.Cluster, uint64) {
	cluster := clustertest.New(t, clustertest.Config{})
	table := clustertest.NewTable(cluster, 0)
	clustertest.HandleQuery(table, get, func(_ int, req *getRequest) (*getReply, error) {
		if req.Key == secret {
			return nil, errors.New("no such key: " + req.Key)
		}
		return &getReply{}, nil
	})
	return cluster, table.Set(1)
}

func watchOf(c *client.Client) func(context.Context, getRequest, ...client.WatchOption) updates {
	return func(ctx context.Context, req getRequest, opts ...client.WatchOption) updates {
		return client.Watch(ctx, c, get, req, opts...)
	}
}
