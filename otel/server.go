package otel

import (
	"context"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/punctual/punctual/client"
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
		failed := true // if next panics
		defer func() {
			if failed && ctx.Err() == nil { // a client that leaves is no error of the server's
				span.SetAttributes(semconv.ErrorTypeOther)
				span.SetStatus(codes.Error, "")
			}
			span.End()
		}()
		err := next(ctx)
		failed = err != nil
		return err
	}
}

// sendTrace adds the context's span to the metadata of its calls.
func sendTrace(ctx context.Context) context.Context {
	metadata := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, metadata)
	return client.WithOptions(ctx, client.CallOptions{Metadata: metadata})
}
