package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestMain clears the user's own variables, which the commands would obey.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if (strings.HasPrefix(name, "NOMAD_") || strings.HasPrefix(name, "CONSUL_")) && !strings.HasSuffix(name, "_BIN") {
			os.Unsetenv(name)
		}
	}
	os.Exit(m.Run())
}

// runProxyBriefly runs a proxy that is told to stop as soon as it has started.
func runProxyBriefly(t *testing.T, args string) (code int, stdout, stderr string) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var out, errs strings.Builder
	code = run(ctx, strings.Fields("proxy "+args), &out, &errs)
	return code, out.String(), errs.String()
}

func TestProxyNamesTheFlagThatIsWrong(t *testing.T) {
	const listen, servers = "-listen 127.0.0.1:0 ", "-servers http://127.0.0.1:1 "
	t.Setenv("NOMAD_CACERT", filepath.Join(t.TempDir(), "missing.pem"))
	for args, want := range map[string]string{
		servers:                                 "-listen is required",
		listen:                                  "-servers is required",
		listen + servers + "-token secret":      "not defined: -token",
		listen + servers + "http://secret@b":    "separate servers by commas",
		servers + "-listen 8501":                "-listen: write the address as 127.0.0.1:port",
		servers + "-listen 127.0.0.1:65536":     "-listen: the port is not a number",
		servers + "-listen https://127.0.0.1:0": "-listen: the proxy serves plain HTTP",
		servers + "-listen unix://":             "-listen: unix:// must be followed by the path",
		servers + "-listen unix://@abstract":    "-listen: unix:// must be followed by the path",
		servers + "-listen localhost:1":         "-servers[0]: this is the proxy's own address",

		"-listen unix://./a -servers unix://a":              "-servers[0]: this is the proxy's own address",
		listen + "-servers 127.0.0.1":                       "-servers[0]: write the address as http://host:port",
		listen + "-servers 127.0.0.1:1 -tls nomad":          "the address has no scheme; begin it with https://",
		listen + "-servers ,":                               "-servers is required",
		listen + "-servers http://127.0.0.1:1?token=secret": "-servers[0]: an address has no query",
		listen + servers + "-tls consul -servers https://b": "-servers[1]: http and https are mixed",
		listen + servers + "-admin 0.0.0.0:0":               "-admin: this is not a loopback address",
		listen + servers + "-timeout 0":                     "-timeout is 0s",
		listen + servers + "-max-conns 3":                   "-max-conns is 3; it must be at least 8",
		listen + servers + "-max-wait 5":                    `for flag -max-wait: it has no unit; write 5s`,
		listen + servers + "-max-wait 10ms":                 "-max-wait is less than a second",
		listen + servers + "-log-level loud":                `-log-level is "loud"`,
		listen + servers + "-hosts proxy.test:80":           "-hosts takes names",
		listen + servers + "-tls vault":                     `-tls is "vault", not nomad or consul`,
		listen + servers + "-tls consul":                    "no address in -servers begins with https://",
		listen + "-servers https://127.0.0.1:1 -tls Nomad":  "missing.pem",
	} {
		code, stdout, stderr := runProxyBriefly(t, args)
		assert.Equal(t, exitUsage, code, args)
		assert.Empty(t, stdout, args)
		assert.Contains(t, stderr, want, args)
		assert.NotContains(t, stderr, "secret", args)
	}
}

// This stops at the configuration, so that it cannot listen off loopback even if the check is broken.
func TestProxyLeavesLoopbackOnlyWhenAllowed(t *testing.T) {
	for address, remote := range map[string]bool{
		":8501": true, "0.0.0.0:8501": true, "[::]:8501": true, "192.0.2.1:8501": true, "proxy.test:8501": true, "localhost.test:8501": true,
		"127.0.0.1:8501": false, "http://127.0.0.2:8501/": false, "[::1]:8501": false, "localhost:8501": false, "unix:///run/proxy.sock": false,
	} {
		args := []string{"-listen", address, "-servers", "http://127.0.0.1:1"}
		if _, err := proxyConfig(args, io.Discard, io.Discard); remote {
			assert.ErrorContains(t, err, "add -allow-remote", address)
		} else {
			assert.NoError(t, err, address)
		}
		config, err := proxyConfig(append(args, "-allow-remote"), io.Discard, io.Discard)
		assert.NoError(t, err, address)
		assert.Equal(t, remote, config.Listen.IsRemote(), address)
	}
}

func TestProxyManualHasEveryFlag(t *testing.T) {
	code, help, _ := runProxyBriefly(t, "-h")
	require.Equal(t, exitOK, code)
	manual, err := os.ReadFile("../../docs/proxy.md")
	require.NoError(t, err)

	flags := regexp.MustCompile(`(?m)^  (-[a-z-]+)`).FindAllStringSubmatch(help, -1)
	require.NotEmpty(t, flags)
	for _, flag := range flags {
		assert.Contains(t, string(manual), "| `"+flag[1])
	}
}

func TestProxyFailsIfItsPortIsTaken(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()

	code, _, stderr := runProxyBriefly(t, "-servers http://127.0.0.1:1 -listen "+taken.Addr().String())

	assert.Equal(t, exitFailure, code)
	assert.Contains(t, stderr, taken.Addr().String())
}

func TestProxyLogsAttemptsOnlyForDebugging(t *testing.T) {
	agent := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(agent.Close)
	for level, want := range map[string]bool{"debug": true, "info": false} {
		url, output := serveProxy(t, "-servers", agent.URL, "-log-level", level)

		fetch(t, http.MethodGet, url+"/v1/kv/private?token=secret")

		logged := output()
		assert.Equal(t, want, strings.Contains(logged, `request="GET /v1/kv"`), logged)
		assert.NotRegexp(t, "private|secret", logged)
	}
}

// serveProxy runs a proxy in this process until the test ends.
func serveProxy(t *testing.T, args ...string) (url string, output func() string) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	code := make(chan int, 1)
	go func() { code <- runProxy(t.Context(), append(args, "-listen", "127.0.0.1:0"), file, file) }()
	t.Cleanup(func() {
		assert.Equal(t, exitOK, <-code)
		file.Close()
	})
	output = func() string {
		logged, err := os.ReadFile(file.Name())
		assert.NoError(t, err)
		return string(logged)
	}
	return "http://" + listeningAddress(t, output), output
}

func listeningAddress(t *testing.T, output func() string) string {
	t.Helper()
	line := regexp.MustCompile(`msg=listening address=(\S+)\n`)
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Regexp(t, line, output()) }, time.Minute, 20*time.Millisecond)
	return line.FindStringSubmatch(output())[1]
}

// fetch returns the status and the body, or the error.
func fetch(t *testing.T, method, url string) string {
	req, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	if err != nil {
		return err.Error()
	}
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return err.Error()
	}
	return reply.Status[:4] + string(body)
}

func TestProxyTakesFlagsAsPeopleTypeThem(t *testing.T) {
	config, err := proxyConfig([]string{"-listen", " HTTP://localhost:0/ ", "-servers", " 127.0.0.1:1/, 127.0.0.2:1,", "-hosts", "a.test,", "-max-wait", " 30s"}, io.Discard, io.Discard)
	require.NoError(t, err)
	assert.False(t, config.Listen.IsRemote())
	assert.Equal(t, []string{"127.0.0.1:1/", "127.0.0.2:1"}, config.Upstream.Servers)
	assert.Equal(t, []string{"a.test"}, config.Hosts)

	t.Setenv("CONSUL_HTTP_SSL", "yes")
	_, err = proxyConfig([]string{"-listen", "127.0.0.1:0", "-servers", "http://127.0.0.1:1"}, io.Discard, io.Discard)
	assert.EqualError(t, err, `CONSUL_HTTP_SSL is "yes"; write true or false`)
}
