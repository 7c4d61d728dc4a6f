package admin

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/input"
)

const (
	// A server is asked at most once in probeLasts, and has probeTimeout to answer.
	probeLasts, probeTimeout = time.Second, 2 * time.Second
	// probeRetries is short, so that a server which refuses connections is soon known to be down.
	probeRetries = 250 * time.Millisecond
)

// probe asks one server, when somebody wants to know. The proxy's own traffic says nothing of a server that it does not use.
type probe struct {
	server    input.API
	transport *httpapi.Transport

	mu   sync.Mutex
	last *verdict
}

type verdict struct {
	ready   chan struct{} // closed once the fields below are set
	answers bool
	at      time.Time
}

type probes []*probe

func newProbes(upstream httpapi.Config, socketTLS bool) (all probes, err error) {
	servers, err := input.HTTPServers("-servers", upstream.Servers, false)
	if err != nil {
		return nil, err
	}
	for _, server := range servers {
		address := "unix://" + server.Host
		if server.IsSocket() {
			server.Secure = socketTLS
		} else {
			address = server.URL("/v1", "").String()
		}
		transport, err := httpapi.New(httpapi.Config{Servers: []string{address}, Timeout: probeRetries, TLS: upstream.TLS, Dial: upstream.Dial})
		if err != nil {
			return all, err
		}
		all = append(all, &probe{server: server, transport: transport})
	}
	return all, nil
}

// start returns the latest verdict, or one that is on its way.
func (p *probe) start() *verdict {
	p.mu.Lock()
	defer p.mu.Unlock()
	if v := p.last; v != nil && (v.at.IsZero() || time.Since(v.at) < probeLasts) {
		return v
	}
	v := &verdict{ready: make(chan struct{})}
	p.last = v
	go func() { // it ends within probeTimeout, or with the transport
		v.answers = p.ask()
		p.mu.Lock()
		defer p.mu.Unlock()
		v.at = time.Now()
		close(v.ready)
	}()
	return v
}

// ask needs no token, and no leader. A Consul agent that cannot reach its servers says 500.
func (p *probe) ask() bool {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.server.URL("/v1/status/leader", "stale").String(), nil)
	if err != nil {
		return false
	}
	reply, err := p.transport.RoundTrip(req)
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	return reply.StatusCode < http.StatusInternalServerError && reply.StatusCode != http.StatusBadRequest // that is how a TLS port answers plain HTTP
}

// anyAnswers does not wait for a frozen server once another has answered.
func (all probes) anyAnswers() bool {
	answers := make(chan bool, len(all))
	for _, p := range all {
		v := p.start()
		go func() {
			<-v.ready
			answers <- v.answers
		}()
	}
	for range all {
		if <-answers {
			return true
		}
	}
	return false
}

func (all probes) close() {
	for _, p := range all {
		p.transport.Close()
	}
}
