package otel

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/watch"
)

// ObserveWatch reports the age of a shared watch until ctx ends: the time since its FreshAt, or
// since this call while it has had no state. The age of a watch that has ended goes on growing.
//
// The name becomes a label. Give each watch its own, and put no key or ID in it.
func ObserveWatch(ctx context.Context, name string, w watch.Watch, opts ...Option) error {
	if ctx == nil || name == "" || isNil(w) {
		return fmt.Errorf("otel.ObserveWatch: %w: it needs a context, a name and a watch", rpc.ErrInvalid)
	}
	r, start := newRecorder(opts), time.Now()
	age, err := r.meter.Float64ObservableGauge("punctual.watch.age", metric.WithUnit("s"),
		metric.WithDescription("Time since a shared watch last had contact with a healthy server."))
	if err != nil {
		return fmt.Errorf("otel.ObserveWatch: %w", err)
	}
	labels := metric.WithAttributes(r.attributes(watchKey.String(name))...)
	registration, err := r.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		since := w.Status().FreshAt
		if since.IsZero() {
			since = start
		}
		o.ObserveFloat64(age, time.Since(since).Seconds(), labels)
		return nil
	}, age)
	if err != nil {
		return fmt.Errorf("otel.ObserveWatch: %w", err)
	}
	context.AfterFunc(ctx, func() {
		if err := registration.Unregister(); err != nil {
			otel.Handle(err)
		}
	})
	return nil
}

// isNil also finds a nil *watch.Shared, which would panic later, in the exporter.
func isNil(w watch.Watch) bool {
	value := reflect.ValueOf(w)
	return w == nil || value.Kind() == reflect.Pointer && value.IsNil()
}
