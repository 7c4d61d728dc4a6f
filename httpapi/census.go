package httpapi

import (
	"net/http"

	"github.com/punctual/punctual/internal/census"
)

func init() {
	census.Of = func(t http.RoundTripper) census.Count { return t.(*Transport).count() }
}

func (t *Transport) count() census.Count {
	t.mu.Lock()
	defer t.mu.Unlock()
	count := census.Count{Servers: map[string]census.Server{}, Parked: int(t.parked.Load()), Shared: int(t.shared.Load())}
	for addr, server := range t.counts {
		count.Servers[addr] = server.Count()
	}
	return count
}
