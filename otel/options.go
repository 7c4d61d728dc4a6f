package otel

import (
	"slices"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

const scope = "github.com/punctual/punctual/otel"

// Option changes where spans and metrics go, or what they carry.
type Option func(*options)

type options struct {
	tracers    trace.TracerProvider
	meters     metric.MeterProvider
	attributes []attribute.KeyValue
}

// WithTracerProvider sends spans to p. The default is the global provider.
func WithTracerProvider(p trace.TracerProvider) Option { return func(o *options) { o.tracers = p } }

// WithMeterProvider sends metrics to p. The default is the global provider.
func WithMeterProvider(p metric.MeterProvider) Option { return func(o *options) { o.meters = p } }

// WithAttributes adds attributes to every span and metric, such as one that tells two clients apart.
func WithAttributes(attributes ...attribute.KeyValue) Option {
	return func(o *options) { o.attributes = append(o.attributes, attributes...) }
}

// recorder is what the options come to.
type recorder struct {
	tracer trace.Tracer
	meter  metric.Meter
	common []attribute.KeyValue
}

func newRecorder(opts []Option) recorder {
	var o options
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	if o.tracers == nil {
		o.tracers = otel.GetTracerProvider()
	}
	if o.meters == nil {
		o.meters = otel.GetMeterProvider()
	}
	return recorder{
		tracer: o.tracers.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)),
		meter:  o.meters.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL)),
		common: o.attributes,
	}
}

// attributes returns the common attributes and more, in a new slice.
func (r recorder) attributes(more ...attribute.KeyValue) []attribute.KeyValue {
	return slices.Concat(r.common, more)
}
