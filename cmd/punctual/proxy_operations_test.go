//go:build unix

package main

import (
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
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

var promtool = flag.String("promtool", "", "check the files in docs/proxy.md with this program, systemd-analyze and Nomad")

func eventuallyHas(t *testing.T, want string, text func() string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Regexp(t, want, text()) }, time.Minute, 50*time.Millisecond)
}

func (punctual installed) testAdmin(t *testing.T) {
	prometheus, cluster := prometheusBinary(t), localcluster.ForTest(t, localcluster.Config{Product: localcluster.Consul})
	agent, err := cluster.AddAgent(t.Context(), "limits { http_max_conns_per_client = 40 }")
	require.NoError(t, err)
	p, proxy := punctual.start(t, nil, "-servers", agent.URL+","+cluster.URLs()[0], "-admin", "127.0.0.1:0", "-timeout", "1s")
	admin := regexp.MustCompile(`admin=(\S+)`).FindStringSubmatch(p.Output())[1]
	health := func() string { return fetch(t, http.MethodGet, "http://"+admin+"/health") }
	metrics := func() string { return fetch(t, http.MethodGet, "http://"+admin+"/metrics") }
	eventuallyHas(t, "^200", health)

	assert.Equal(t, "200 true", strings.TrimSpace(fetch(t, http.MethodPut, proxy+"/v1/kv/s3cret?token=s3cret")))
	var stored []struct{ ModifyIndex int }
	require.NoError(t, cluster.API(t.Context(), http.MethodGet, "/v1/kv/s3cret", nil, &stored))
	index := stored[0].ModifyIndex
	fetch(t, http.MethodGet, fmt.Sprintf("%s/v1/kv/s3cret?index=%d&wait=100ms", proxy, index))
	for i := range 50 {
		go fetch(t, http.MethodGet, fmt.Sprintf("%s/v1/kv/s3cret%d?index=%d", proxy, max(i, 2), index))
	}
	for _, want := range []string{
		`requests_total{kind="write",outcome="ok"} 1`, `requests_total{kind="poll",outcome="ok"} 1`, `poll_lateness_seconds_count 1`,
		`polls{state="parked"} [1-9]`, `polls{state="shared"} [1-9]`, `polls{state="taking_turns"} [1-9]`,
		`connections{server="` + agent.HTTP + `"} [1-9]`, `connection_limit{server="` + agent.HTTP + `"} [34]\d`,
	} {
		eventuallyHas(t, "\npunctual_proxy_"+want, metrics)
	}
	assert.NotContains(t, metrics(), "s3cret")

	agent.Kill()
	eventuallyHas(t, `server_up{server="`+agent.HTTP+`"} 0`, metrics)
	eventuallyHas(t, `msg=moved from=`+agent.HTTP, p.Output)
	assert.Regexp(t, "^200", health())

	ports, err := child.ReservePorts()
	require.NoError(t, err)
	t.Cleanup(ports.Release)
	port, err := ports.Take()
	require.NoError(t, err)
	dir, web := t.TempDir(), child.Loopback(port)
	config := fmt.Sprintf("scrape_configs: [{job_name: punctual, scrape_interval: 3s, static_configs: [{targets: [%q]}]}]", admin)
	require.NoError(t, os.WriteFile(dir+"/config.yml", []byte(config), 0o600))
	child.ForTest(t, nil, prometheus, "--config.file="+dir+"/config.yml", "--storage.tsdb.path="+dir, "--web.listen-address="+web)
	eventuallyHas(t, `"value":`, func() string {
		return fetch(t, http.MethodGet, "http://"+web+"/api/v1/query?query="+url.QueryEscape("punctual_proxy_moves_total > 0"))
	})

	cluster.Servers()[0].Kill()
	eventuallyHas(t, "^503", health)
	eventuallyHas(t, "outage", p.Output)
	start := time.Now()
	assert.Regexp(t, "^500", fetch(t, http.MethodGet, proxy+"/v1/kv/a"))
	assert.Less(t, time.Since(start), 10*time.Second, "-timeout")
	require.NoError(t, syscall.Kill(p.PID(), syscall.SIGTERM))
	assert.Equal(t, "exit status 0", awaitExit(t, p))
}

func (punctual installed) testReload(t *testing.T) {
	ca, dir := testcert.NewCA(t), t.TempDir()
	parked, change := make(chan struct{}, 10), make(chan struct{})
	agent := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("index") != "" {
			parked <- struct{}{}
			select {
			case <-change:
			case <-r.Context().Done():
			}
		}
		if r.URL.Path == "/v1/kv/a" {
			w.Header().Set("Connection", "close")
		}
		_, _ = io.WriteString(w, r.TLS.PeerCertificates[0].DNSNames[0])
	}))
	agent.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue("127.0.0.1").TLS}, ClientCAs: ca.Pool(), ClientAuth: tls.RequireAndVerifyClientCert}
	agent.Config.ErrorLog = log.New(io.Discard, "", 0)
	agent.StartTLS()
	t.Cleanup(agent.Close)
	caFile, cert, key := filepath.Join(dir, "ca"), filepath.Join(dir, "cert"), filepath.Join(dir, "key")
	ca.Issue("old").Replace(caFile, cert, key)
	p, proxy := punctual.start(t, []string{"CONSUL_CACERT=" + caFile, "CONSUL_CLIENT_CERT=" + cert, "CONSUL_CLIENT_KEY=" + key},
		"-servers", agent.URL, "-tls", "consul", "-lend-certificate")
	poll := make(chan string, 1)
	go func() { poll <- fetch(t, http.MethodGet, proxy+"/v1/kv/a?index=5") }()
	<-parked

	ca.Issue("new").Replace(caFile, cert, key)
	require.NoError(t, syscall.Kill(p.PID(), syscall.SIGHUP))
	eventuallyHas(t, "reloaded the certificates", p.Output)
	require.NoError(t, os.WriteFile(key, []byte("damaged"), 0o600))
	require.NoError(t, syscall.Kill(p.PID(), syscall.SIGHUP))
	eventuallyHas(t, "the old ones stay in use.*"+regexp.QuoteMeta(key), p.Output)

	eventuallyHas(t, "200 new", func() string { return fetch(t, http.MethodGet, proxy+"/v1/kv/a") })
	close(change)
	assert.Equal(t, "200 old", <-poll)
	assert.Empty(t, parked, "it was sent once")
}

func (punctual installed) testVersion(t *testing.T) {
	assert.Regexp(t, `^punctual (v\d\S+|\(devel\)) go1\S+ \w+/\w+\n$`, runToEnd(t, nil, string(punctual), "version"))
}

func (punctual installed) testDeploymentFiles(t *testing.T) {
	if *promtool == "" {
		t.Skip("it needs -promtool")
	}
	page, err := os.ReadFile("../../docs/proxy.md")
	require.NoError(t, err)
	cluster := localcluster.ForTest(t, localcluster.Config{Product: localcluster.Nomad})
	for _, check := range []struct {
		language, file, key string
		command             []string
	}{
		{"ini", "punctual.service", "ExecStart", []string{"systemd-analyze", "verify"}},
		{"hcl", "web.nomad", "driver", []string{localcluster.Binary(t, localcluster.Nomad), "job", "validate", "-address", cluster.URLs()[0]}},
		{"yaml", "rules.yml", "expr", []string{*promtool, "check", "rules"}},
	} {
		block := regexp.MustCompile("(?s)```" + check.language + "\n(.*?)```").FindSubmatch(page)
		require.NotNil(t, block, check.language)
		text := strings.ReplaceAll(string(block[1]), "/usr/local/bin/punctual", string(punctual))
		for text, valid := range map[string]bool{text: true, strings.ReplaceAll(text, check.key, "misspelt"): false} {
			path := filepath.Join(t.TempDir(), check.file)
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			out, err := exec.CommandContext(t.Context(), check.command[0], append(check.command[1:], path)...).CombinedOutput()
			assert.Equal(t, valid, err == nil, "%s: %s", check.file, out)
		}
	}
}

func TestOnlyTheCommandLinksPrometheus(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} {{.Deps}}", "../../...").Output()
	require.NoError(t, err)
	for line := range strings.Lines(string(out)) {
		if name, deps, _ := strings.Cut(line, " "); strings.Contains(deps, "github.com/prometheus/") || strings.HasSuffix(name, "cmd/punctual") {
			assert.Contains(t, name, "/cmd/punctual")
			assert.Contains(t, deps, "github.com/prometheus/")
		}
	}
}
