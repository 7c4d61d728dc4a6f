package otel_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/child"
)

func TestPrometheusScrapesTheMetrics(t *testing.T) {
	program := os.Getenv("PROMETHEUS_BIN")
	if program == "" && os.Getenv("CI") == "" {
		t.Skip("set PROMETHEUS_BIN to have a real Prometheus scrape the metrics")
	}
	m := newTelemetry(t)
	cluster, _ := startCluster(t)
	c := cluster.Client(m.instrument)
	for range 7 {
		_, err := client.Call(t.Context(), c, get, getRequest{})
		require.NoError(t, err)
	}
	target := httptest.NewServer(m.page)
	defer target.Close()

	ports, err := child.ReservePorts()
	require.NoError(t, err)
	defer ports.Release()
	port, err := ports.Take()
	require.NoError(t, err)
	dir := t.TempDir()
	config := fmt.Sprintf("scrape_configs: [{job_name: test, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", target.Listener.Addr())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600))
	prometheus, err := child.Start(child.Command{Path: program, Log: filepath.Join(dir, "log"), Args: []string{
		"--config.file=" + filepath.Join(dir, "config"), "--storage.tsdb.path=" + dir, "--web.listen-address=" + child.Loopback(port),
	}})
	require.NoError(t, err)
	defer prometheus.Kill()

	question := url.Values{"query": {`rpc_client_call_duration_seconds_count{rpc_method="Item.Get"}`}}
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		reply, err := http.Get("http://" + child.Loopback(port) + "/api/v1/query?" + question.Encode())
		require.NoError(t, err)
		defer reply.Body.Close()
		answer, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		assert.Contains(t, string(answer), `,"7"]`)
	}, time.Minute, 200*time.Millisecond)
}
