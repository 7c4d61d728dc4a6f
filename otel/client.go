package otel

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/rpc"
)

// clientRecorder turns a client's events into spans and metrics.
type clientRecorder struct {
	recorder
	metrics clientMetrics
	methods *methods
}

// Spans have keys of their own, since another hook may put its span in the context after ours.
type (
	openCallKey    struct{ owner *clientRecorder }
	openAttemptKey struct{ owner *clientRecorder }
)

type openCall struct {
	span   trace.Span
	method *method
	polled atomic.Bool // a server was asked to wait; two attempts can end at once
}

type openAttempt struct {
	span trace.Span
	call *openCall
}

func (c *clientRecorder) startCall(ctx context.Context, e client.CallStartEvent) context.Context {
	call := &openCall{method: c.methods.get(e.Method)}
	kind := trace.SpanKindClient
	if call.method.http { // by HTTP's conventions, only each attempt is a client span
		kind = trace.SpanKindInternal
	}
	ctx, call.span = c.tracer.Start(ctx, call.method.name, trace.WithSpanKind(kind),
		trace.WithAttributes(call.method.attributes...), trace.WithAttributes(blockingKey.Bool(e.Blocking)))
	if e.Blocking {
		c.metrics.parked.Add(ctx, 1, call.method.labels)
	}
	return context.WithValue(ctx, openCallKey{c}, call)
}

func (c *clientRecorder) endCall(e client.CallEvent) {
	call, ok := e.Context.Value(openCallKey{c}).(*openCall)
	if !ok {
		return
	}
	labels := call.method.labels
	if e.Blocking {
		c.metrics.parked.Add(e.Context, -1, labels)
	}
	if e.Reason != "" {
		labels = call.method.labelsWith(semconv.ErrorTypeKey.String(string(e.Reason)))
	}
	switch {
	case !e.Blocking && call.method.http:
		c.metrics.httpDuration.Record(e.Context, e.Duration.Seconds(), labels)
	case !e.Blocking:
		c.metrics.rpcDuration.Record(e.Context, e.Duration.Seconds(), labels)
	case e.Late > 0 || call.polled.Load() && e.Reason == "": // not a subscription, nor a poll that failed early
		c.metrics.lateness.Record(e.Context, e.Late.Seconds(), labels)
		call.span.SetAttributes(lateKey.Float64(e.Late.Seconds()))
	}
	call.span.SetAttributes(attemptsKey.Int(e.Attempts))
	endSpan(call.span, e.Reason, e.Err)
}

func (c *clientRecorder) startAttempt(ctx context.Context, e client.AttemptStartEvent) context.Context {
	call, ok := ctx.Value(openCallKey{c}).(*openCall)
	if !ok {
		return ctx
	}
	if e.After != "" {
		c.metrics.retries.Add(ctx, 1, call.method.labelsWith(reasonKey.String(string(e.After))))
	}
	ctx, span := c.tracer.Start(ctx, call.method.name+" attempt", trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(call.method.attributes...), trace.WithAttributes(attemptKey.Int(e.Attempt)))
	switch {
	case !call.method.http:
		ctx = sendTrace(ctx)
	case e.Attempt > 1:
		span.SetAttributes(semconv.HTTPRequestResendCount(e.Attempt - 1))
	}
	return context.WithValue(ctx, openAttemptKey{c}, openAttempt{span, call})
}

func (c *clientRecorder) endAttempt(e client.AttemptEvent) {
	attempt, ok := e.Context.Value(openAttemptKey{c}).(openAttempt)
	if !ok {
		return
	}
	if e.Wait > 0 {
		attempt.call.polled.Store(true)
		attempt.span.SetAttributes(waitKey.Float64(e.Wait.Seconds()))
	}
	attempt.span.SetAttributes(serverAttributes(e.Server)...)
	endSpan(attempt.span, e.Reason, e.Err)
}

func (c *clientRecorder) countMove(e client.MoveEvent) {
	reason := reasonKey.String(cmp.Or(moveReasons[e.Reason], "other"))
	c.metrics.moves.Add(context.Background(), 1, metric.WithAttributes(c.attributes(reason)...))
}

// endSpan never records err's text, which can quote a key. What the caller or the client chose to end is not an error.
func endSpan(span trace.Span, reason rpc.Reason, err error) {
	if reason != "" {
		span.SetAttributes(semconv.ErrorTypeKey.String(string(reason)))
		chosen := reason == rpc.ReasonSuperseded || reason == rpc.ReasonCancelled && !errors.Is(err, context.DeadlineExceeded)
		if !chosen {
			span.SetStatus(codes.Error, "")
		}
	}
	span.End()
}
