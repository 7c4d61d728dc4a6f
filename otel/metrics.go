package otel

import (
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/semconv/v1.45.0/httpconv"
	"go.opentelemetry.io/otel/semconv/v1.45.0/rpcconv"
)

// clientMetrics are a client's instruments.
type clientMetrics struct {
	rpcDuration, httpDuration, lateness metric.Float64Histogram
	retries, moves                      metric.Int64Counter
	parked                              metric.Int64UpDownCounter
}

// newClientMetrics records nothing if the provider fails: calls must work all the same.
func newClientMetrics(meter metric.Meter) clientMetrics {
	rpcDuration, rpcErr := rpcconv.NewClientCallDuration(meter)
	httpDuration, httpErr := httpconv.NewClientRequestDuration(meter)
	lateness, latenessErr := meter.Float64Histogram("punctual.client.poll.lateness", metric.WithUnit("s"),
		metric.WithDescription("How long after its deadline a poll ended; 0 if it ended sooner."),
		metric.WithExplicitBucketBoundaries(0, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30))
	retries, retriesErr := meter.Int64Counter("punctual.client.retries", metric.WithUnit("{attempt}"),
		metric.WithDescription("Attempts that followed a failed one, by the reason of that failure."))
	moves, movesErr := meter.Int64Counter("punctual.client.moves", metric.WithUnit("{move}"),
		metric.WithDescription("Times that the client left a connection that had not failed."))
	parked, parkedErr := meter.Int64UpDownCounter("punctual.client.polls.parked", metric.WithUnit("{call}"),
		metric.WithDescription("Polls and subscriptions that are waiting for a change."))

	if err := errors.Join(rpcErr, httpErr, latenessErr, retriesErr, movesErr, parkedErr); err != nil {
		otel.Handle(err)
		return newClientMetrics(noop.Meter{})
	}
	return clientMetrics{rpcDuration.Inst(), httpDuration.Inst(), lateness, retries, moves, parked}
}
