package otel

import (
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
)

// maxMethods bounds the names that one client records.
const maxMethods = 100

var httpVerbs = []string{"CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "TRACE"}

// method is how the calls of one method are recorded.
type method struct {
	name       string // of its spans
	http       bool
	attributes []attribute.KeyValue
	labels     metric.MeasurementOption // the same attributes
}

// labelsWith returns the method's labels and one more.
func (m *method) labelsWith(label attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributes(append(slices.Clip(m.attributes), label)...)
}

// methods holds the first maxMethods methods that a client calls. Later ones share a name.
type methods struct {
	recorder            recorder
	otherRPC, otherHTTP *method

	mu    sync.Mutex
	known map[string]*method
}

func newMethods(r recorder) *methods {
	ms := &methods{recorder: r, known: map[string]*method{}}
	ms.otherRPC = ms.newMethod(other, false, rpcSystem, semconv.RPCMethodKey.String(other))
	ms.otherHTTP = ms.newMethod("HTTP", true, semconv.HTTPRequestMethodOther, semconv.URLTemplate(other))
	return ms
}

// get takes the Method of a hook's event: "Job.List", or from httpapi "GET /v1/jobs".
func (ms *methods) get(name string) *method {
	verb, path, http := strings.Cut(name, " /")
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m, full := ms.known[name], len(ms.known) == maxMethods
	switch {
	case m != nil:
		return m
	case http && (full || !slices.Contains(httpVerbs, verb)):
		return ms.otherHTTP
	case full:
		return ms.otherRPC
	case http:
		m = ms.newMethod(name, true, semconv.HTTPRequestMethodKey.String(verb), semconv.URLTemplate("/"+path))
	default:
		m = ms.newMethod(name, false, rpcSystem, semconv.RPCMethodKey.String(name))
	}
	ms.known[name] = m
	return m
}

func (ms *methods) newMethod(name string, http bool, own ...attribute.KeyValue) *method {
	attributes := ms.recorder.attributes(own...)
	return &method{name, http, attributes, metric.WithAttributes(attributes...)}
}
