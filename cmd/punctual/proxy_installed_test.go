//go:build unix

package main

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/child"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/internal/rig/testcert"
)

// installed is the path of the command, as go install builds it.
type installed string

func TestInstalledProxy(t *testing.T) {
	dir := t.TempDir()
	install := exec.CommandContext(t.Context(), "go", "install", ".")
	install.Env = append(os.Environ(), "GOBIN="+dir)
	output, err := install.CombinedOutput()
	require.NoError(t, err, string(output))
	punctual := installed(filepath.Join(dir, "punctual"))

	for name, test := range map[string]func(*testing.T){
		"signals": punctual.testSignals, "Nomad": punctual.testNomad, "socket": punctual.testSocketFile,
		"consul watch": punctual.testConsulWatch, "Prometheus": punctual.testPrometheus,
		"admin": punctual.testAdmin, "reload": punctual.testReload, "version": punctual.testVersion, "the docs' files": punctual.testDeploymentFiles,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (punctual installed) testSignals(t *testing.T) {
	arrived, commit := make(chan string, 1), make(chan struct{})
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/kv/key" {
			http.NotFound(w, r)
			return
		}
		arrived <- r.Method
		select {
		case <-commit:
			_, _ = io.WriteString(w, "true")
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(agent.Close)
	begin := func(method, url string) <-chan string {
		result := make(chan string, 1)
		go func() { result <- fetch(t, method, url) }()
		require.Equal(t, method, <-arrived)
		return result
	}

	p, url := punctual.start(t, nil, "-servers", agent.URL)
	poll, write := begin(http.MethodGet, url+"/v1/kv/key?index=5"), begin(http.MethodPut, url+"/v1/kv/key")
	require.NoError(t, syscall.Kill(p.PID(), syscall.SIGTERM))
	assert.Equal(t, "500 punctual proxy: shutting down\n", <-poll)
	require.Never(t, func() bool { return len(write) > 0 || p.Status() != "" }, 300*time.Millisecond, 20*time.Millisecond)
	commit <- struct{}{}
	assert.Equal(t, "200 true", <-write)
	assert.Equal(t, "exit status 0", awaitExit(t, p))

	p, url = punctual.start(t, nil, "-servers", agent.URL)
	write = begin(http.MethodPut, url+"/v1/kv/key")
	require.Eventually(t, func() bool {
		return p.Status() != "" || syscall.Kill(p.PID(), syscall.SIGTERM) != nil
	}, 10*time.Second, 200*time.Millisecond, "a second signal does not wait for the write")
	assert.Equal(t, "signal: terminated", awaitExit(t, p))
	assert.NotContains(t, <-write, "200")
}

// Nomad requires a certificate and a token. Its own command has only the token.
func (punctual installed) testNomad(t *testing.T) {
	ca := testcert.NewCA(t)
	files := localcluster.TLSFiles{CA: ca.File()}
	files.Cert, files.Key = ca.Issue("server.global.nomad", "127.0.0.1").Files()
	cluster := localcluster.ForTest(t, localcluster.Config{Product: localcluster.Nomad, ACL: true, TLS: &files, HTTPS: true})
	cert, key := ca.Issue("cli.global.nomad").Files()
	env := []string{"NOMAD_CACERT=" + files.CA, "NOMAD_CLIENT_CERT=" + cert, "NOMAD_CLIENT_KEY=" + key, "NOMAD_TOKEN=" + cluster.Token()}
	_, url := punctual.start(t, env, "-servers", cluster.URLs()[0], "-tls", "nomad", "-lend-certificate")

	assert.Equal(t, "403 Permission denied", fetch(t, http.MethodGet, url+"/v1/jobs"), "the proxy's own token is not lent")

	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/v1/event/stream?topic=ACLToken", nil)
	require.NoError(t, err)
	req.Header.Set("X-Nomad-Token", cluster.Token())
	stream, err := (&http.Client{Timeout: time.Minute}).Do(req)
	require.NoError(t, err)
	defer stream.Body.Close()
	require.Equal(t, http.StatusOK, stream.StatusCode)

	runToEnd(t, []string{"NOMAD_ADDR=" + url, "NOMAD_TOKEN=" + cluster.Token()},
		localcluster.Binary(t, localcluster.Nomad), "acl", "token", "create", "-type=management", "-name=made-through-the-proxy")

	for events := bufio.NewScanner(stream.Body); !strings.Contains(events.Text(), "made-through-the-proxy"); {
		require.True(t, events.Scan(), events.Err())
	}
}

func (punctual installed) testSocketFile(t *testing.T) {
	cluster := localcluster.ForTest(t, localcluster.Config{Product: localcluster.Consul})
	consul, path := localcluster.Binary(t, localcluster.Consul), filepath.Join(t.TempDir(), "s")
	args, env := []string{"-servers", cluster.URLs()[0], "-listen", "unix://" + path}, []string{"CONSUL_HTTP_ADDR=unix://" + path}

	killed, _ := punctual.start(t, nil, args...)
	runToEnd(t, env, consul, "kv", "put", "key", "value")
	killed.Kill()
	left, err := os.Lstat(path)
	require.NoError(t, err)
	assert.Equal(t, fs.ModeSocket|0o600, left.Mode())

	p, _ := punctual.start(t, nil, args...)
	assert.Equal(t, "value\n", runToEnd(t, env, consul, "kv", "get", "key"))
	require.NoError(t, syscall.Kill(p.PID(), syscall.SIGTERM))
	assert.Equal(t, "exit status 0", awaitExit(t, p))
	assert.NoFileExists(t, path)
}

// A watcher is a program that follows Consul.
type watcher struct {
	sees   func(value string) bool
	failed func() bool
}

func (punctual installed) testConsulWatch(t *testing.T) {
	put := func(cluster *localcluster.Cluster, value string) error {
		return cluster.API(t.Context(), http.MethodPut, "/v1/kv/key", []byte(value), nil)
	}
	punctual.compareAcrossRestart(t, put, func(url string) watcher {
		p := child.ForTest(t, []string{"CONSUL_HTTP_ADDR=" + url}, localcluster.Binary(t, localcluster.Consul), "watch", "-type=key", "-key=key", "cat")
		return watcher{
			sees: func(value string) bool {
				return strings.Contains(p.Output(), base64.StdEncoding.EncodeToString([]byte(value)))
			},
			failed: func() bool { return strings.Contains(p.Output(), "errored") },
		}
	})
}

func prometheusBinary(t *testing.T) string {
	prometheus := os.Getenv("PROMETHEUS_BIN")
	if prometheus == "" {
		require.Empty(t, os.Getenv("CI"), "PROMETHEUS_BIN is not set, and CI must run Prometheus")
		t.Skip("set PROMETHEUS_BIN to run Prometheus")
	}
	return prometheus
}

func (punctual installed) testPrometheus(t *testing.T) {
	prometheus := prometheusBinary(t)
	ports, err := child.ReservePorts()
	require.NoError(t, err)
	t.Cleanup(ports.Release)
	register := func(cluster *localcluster.Cluster, value string) error {
		service := map[string]any{"Service": "web", "Tags": []string{value}}
		return cluster.API(t.Context(), http.MethodPut, "/v1/catalog/register", map[string]any{"Node": "web", "Address": "127.0.0.1", "Service": service}, nil)
	}
	punctual.compareAcrossRestart(t, register, func(url string) watcher {
		port, err := ports.Take()
		require.NoError(t, err)
		dir, web := t.TempDir(), child.Loopback(port)
		// Targets are dropped, so they are listed and never scraped.
		config := fmt.Sprintf(`scrape_configs:
  - job_name: web
    consul_sd_configs: [{server: %q, services: [web], refresh_interval: 1s}]
    relabel_configs: [{action: drop, source_labels: [__address__]}]
`, strings.TrimPrefix(url, "http://"))
		require.NoError(t, os.WriteFile(dir+"/config.yml", []byte(config), 0o600))
		child.ForTest(t, nil, prometheus, "--config.file="+dir+"/config.yml", "--storage.tsdb.path="+dir, "--web.listen-address="+web)
		return watcher{
			sees: func(value string) bool {
				return strings.Contains(fetch(t, http.MethodGet, "http://"+web+"/api/v1/targets"), ","+value+",")
			},
			failed: func() bool {
				failures := regexp.MustCompile(`\nprometheus_sd_consul_rpc_failures_total (\d+)`).FindStringSubmatch(fetch(t, http.MethodGet, "http://"+web+"/metrics"))
				require.NotNil(t, failures)
				return failures[1] != "0"
			},
		}
	})
}

// compareAcrossRestart starts one watcher on a client agent, and one on a proxy that has only that agent.
// It kills the agent, makes a change, and starts the agent again.
func (punctual installed) compareAcrossRestart(t *testing.T, change func(*localcluster.Cluster, string) error, watch func(url string) watcher) {
	cluster := localcluster.ForTest(t, localcluster.Config{Product: localcluster.Consul})
	agent, err := cluster.AddAgent(t.Context(), "")
	require.NoError(t, err)
	require.NoError(t, change(cluster, "before"))
	_, url := punctual.start(t, nil, "-servers", agent.URL)
	proxied, direct := watch(url), watch(agent.URL)
	require.Eventually(t, func() bool { return proxied.sees("before") && direct.sees("before") }, time.Minute, 50*time.Millisecond)
	require.False(t, direct.failed())

	agent.Kill()
	killed := time.Now()
	require.NoError(t, change(cluster, "after"))
	time.Sleep(2 * time.Second) // longer than Prometheus pauses between polls
	require.NoError(t, agent.Restart())

	var proxiedTook, directTook time.Duration
	require.Eventually(t, func() bool {
		if proxiedTook == 0 && proxied.sees("after") {
			proxiedTook = time.Since(killed)
		}
		if directTook == 0 && direct.sees("after") {
			directTook = time.Since(killed)
		}
		return proxiedTook != 0 && directTook != 0
	}, time.Minute, 50*time.Millisecond)
	t.Logf("the change was seen after %.1f s through the proxy, and %.1f s without it", proxiedTook.Seconds(), directTook.Seconds())
	assert.False(t, proxied.failed())
	assert.True(t, direct.failed(), "the control must notice the restart")
}

func (punctual installed) start(t *testing.T, env []string, args ...string) (p child.Program, url string) {
	p = child.ForTest(t, env, string(punctual), append([]string{"proxy", "-listen", "127.0.0.1:0"}, args...)...)
	return p, "http://" + listeningAddress(t, p.Output)
}

func awaitExit(t *testing.T, p child.Program) string {
	require.Eventually(t, func() bool { return p.Status() != "" }, time.Minute, 20*time.Millisecond)
	return p.Status()
}

func runToEnd(t *testing.T, env []string, path string, args ...string) string {
	p := child.ForTest(t, env, path, args...)
	require.Equal(t, "exit status 0", awaitExit(t, p))
	return p.Output()
}
