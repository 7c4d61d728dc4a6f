package admin

import (
	"cmp"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/census"
)

const prefix = "punctual_proxy_"

// Metrics counts what a proxy does. No label comes from a request.
type Metrics struct {
	registry        *prometheus.Registry
	requests, moves *prometheus.CounterVec
	lateness        prometheus.Histogram
}

// NewMetrics returns metrics that are all zero.
func NewMetrics() *Metrics {
	m := &Metrics{
		registry: prometheus.NewRegistry(),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + "requests_total", Help: "Requests that have been answered."}, []string{"kind", "outcome"}),
		moves:    prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + "moves_total", Help: "Connections to a server that were lost or left."}, []string{"reason"}),
		lateness: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "poll_lateness_seconds", Help: "How long after its deadline a poll ended; 0 if it ended sooner.",
			Buckets: []float64{0, .01, .05, .1, .25, 1, 5, 15},
		}),
	}
	m.registry.MustRegister(m.requests, m.moves, m.lateness, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// Prometheus sees no increase in a series that first appears with its first event.
	for _, kind := range []string{"poll", "read", "write", "stream"} {
		for _, outcome := range []string{"ok", "rejected", "server_error", "failed", "cancelled", "refused"} {
			m.requests.WithLabelValues(kind, outcome)
		}
	}
	m.requests.WithLabelValues("write", "unknown")
	m.moves.WithLabelValues(connectionLost)
	for _, reason := range moveReasons {
		m.moves.WithLabelValues(reason)
	}
	return m
}

// Count is for proxy.Config.
func (m *Metrics) Count(kind, outcome string) { m.requests.WithLabelValues(kind, outcome).Inc() }

// SetHooks sets the hooks that the metrics need.
func (m *Metrics) SetHooks(h *client.Hooks) {
	h.Retire = func(client.RetireEvent) { m.moves.WithLabelValues(connectionLost).Inc() }
	h.Move = func(e client.MoveEvent) { m.moves.WithLabelValues(cmp.Or(moveReasons[e.Reason], "other")).Inc() }
	h.Call = func(e client.CallEvent) {
		if e.Blocking && (e.Late > 0 || e.Err == nil) {
			m.lateness.Observe(e.Late.Seconds())
		}
	}
}

const connectionLost = "connection_lost"

// moveReasons gives a lasting label to each sentence of a client.MoveEvent that can come over HTTP.
var moveReasons = map[string]string{
	"the server knows no leader":                          "no_leader",
	"the server is behind the leader":                     "behind",
	"the server does not serve calls that another does":   "not_serving",
	"the server does not say who leads, and another does": "not_serving",
	"the server was silent":                               "silent",
	"the preferred server is well again":                  "preferred",
}

var (
	polls       = prometheus.NewDesc(prefix+"polls", "Polls that are waiting.", []string{"state"}, nil)
	connections = prometheus.NewDesc(prefix+"connections", "Open connections to an address.", []string{"server"}, nil)
	limit       = prometheus.NewDesc(prefix+"connection_limit", "The connections that an address allowed before it refused one; 0 if it has not lately.", []string{"server"}, nil)
	up          = prometheus.NewDesc(prefix+"server_up", "Whether an entry of -servers answers.", []string{"server"}, nil)
)

// gauges are read at each scrape.
type gauges struct {
	count  func() census.Count
	probes probes
}

func (gauges) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{polls, connections, limit, up} {
		to <- desc
	}
}

func (g gauges) Collect(to chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value int, label string) {
		to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), strings.ToValidUTF8(label, "?"))
	}
	count, turns := g.count(), 0
	for addr, server := range count.Servers {
		set(connections, server.Connections, addr)
		set(limit, server.Limit, addr)
		turns += server.TakingTurns
	}
	set(polls, count.Parked, "parked")
	set(polls, count.Shared, "shared")
	set(polls, turns, "taking_turns")

	var verdicts []*verdict
	for _, p := range g.probes {
		verdicts = append(verdicts, p.start())
	}
	for i, v := range verdicts {
		value := 0
		if <-v.ready; v.answers {
			value = 1
		}
		set(up, value, g.probes[i].server.String())
	}
}
