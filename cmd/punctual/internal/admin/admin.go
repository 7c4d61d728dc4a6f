// Package admin serves the proxy's health check and its metrics. It is the only importer of Prometheus's client.
package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/census"
)

// requestTimeout bounds the reading of a request, and the writing of its reply.
const requestTimeout = 10 * time.Second

// Serve serves /health and /metrics until ctx ends or the listener fails. It asks the servers of upstream how they are.
func (m *Metrics) Serve(ctx context.Context, listener net.Listener, upstream httpapi.Config, socketTLS bool, count func() census.Count) error {
	defer listener.Close()
	probes, err := newProbes(upstream, socketTLS)
	defer probes.close()
	if err != nil {
		return err
	}
	m.registry.MustRegister(gauges{count, probes})

	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if probes.anyAnswers() {
			fmt.Fprintln(w, "a server answers")
		} else {
			http.Error(w, "no server answers", http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Handler: routes, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: 10 * time.Minute}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
