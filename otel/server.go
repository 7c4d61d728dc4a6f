package otel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

// Interceptor gives each call and stream of a server a span, as a child of the client's attempt.
// The handler finds it in its context. The checks that clients make by themselves get none.
func Interceptor(opts ...Option) server.Interceptor {
	r := newRecorder(opts)
	return func(ctx context.Context, call server.CallInfo, next func(context.Context) error) error {
		if call.Status {
			return next(ctx)
		}
		name := other // a client can send any name
		if call.Mounted {
			name = call.Method
		}
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier(server.MetadataOf(ctx)))
		ctx, span := r.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindServer),
			trace.WithAttributes(r.attributes(rpcSystem, semconv.RPCMethodKey.String(name))...))
		failure := other // if next panics
		defer func() {
			if failure != "" && ctx.Err() == nil { // a client that leaves is no error of the server's
				span.SetAttributes(semconv.ErrorTypeKey.String(failure))
				span.SetStatus(codes.Error, "")
			}
			span.End()
		}()
		err := next(ctx)
		failure = errorType(err)
		return err
	}
}

var classes = []struct {
	err  error
	name string
}{
	{rpc.ErrNoLeader, string(rpc.ReasonNoLeader)},
	{rpc.ErrRateLimited, string(rpc.ReasonRateLimited)},
	{rpc.ErrUnavailable, string(rpc.ReasonUnavailable)},
	{rpc.ErrPermissionDenied, string(rpc.ReasonPermissionDenied)},
	{rpc.ErrUnknownMethod, "unknown_method"},
	{rpc.ErrConflict, "conflict"},
	{rpc.ErrTooLarge, "too_large"},
	{rpc.ErrMalformed, "malformed"},
	{rpc.ErrInvalid, "invalid"},
	{rpc.ErrNotFound, "not_found"},
}

// errorType is the name of an error's code, or else of its class. It never holds the error's text.
func errorType(err error) string {
	if err == nil {
		return ""
	}
	if code, ok := errors.AsType[rpc.Code](err); ok && code.Error() != "" {
		return code.Error()
	}
	for _, class := range classes {
		if errors.Is(err, class.err) {
			return class.name
		}
	}
	return other
}

// sendTrace adds the context's span to the metadata of its calls.
func sendTrace(ctx context.Context) context.Context {
	metadata := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, metadata)
	return client.WithOptions(ctx, client.CallOptions{Metadata: metadata})
}
