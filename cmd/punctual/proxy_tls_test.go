package main

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/testcert"
)

func TestProxyLendsTheCertificateOfTheChosenProduct(t *testing.T) {
	ca := testcert.NewCA(t)
	for _, product := range []string{"NOMAD", "CONSUL"} {
		cert, key := ca.Issue("cli." + strings.ToLower(product)).Files()
		t.Setenv(product+"_CACERT", ca.File())
		t.Setenv(product+"_CLIENT_CERT", cert)
		t.Setenv(product+"_CLIENT_KEY", key)
		t.Setenv(product+"_TLS_SERVER_NAME", "agent.test")
	}
	t.Setenv("NOMAD_TOKEN", "secret")
	t.Setenv("CONSUL_HTTP_TOKEN", "secret")
	agent := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.TLS.PeerCertificates[0].Subject.CommonName+r.Header.Get("X-Nomad-Token")+r.Header.Get("X-Consul-Token"))
	}))
	agent.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue("agent.test").TLS}, ClientCAs: ca.Pool(), ClientAuth: tls.RequireAndVerifyClientCert}
	agent.Config.ErrorLog = log.New(io.Discard, "", 0)
	agent.StartTLS()
	t.Cleanup(agent.Close)

	for _, product := range []string{"nomad", "consul"} {
		url, _ := serveProxy(t, "-servers", agent.URL, "-tls", product, "-lend-certificate")
		assert.Equal(t, "200 cli."+product, fetch(t, http.MethodGet, url+"/v1/jobs"))
	}
	for _, name := range tlsVariables {
		t.Setenv(name, "")
	}
	url, _ := serveProxy(t, "-servers", agent.URL)
	assert.Regexp(t, "^500 punctual proxy: .*certificate", fetch(t, http.MethodGet, url+"/v1/jobs"), "without variables, only the system's authorities are trusted")
}

// configError returns what is wrong with the flags, and does not listen.
func configError(args string) error {
	_, err := proxyConfig(strings.Fields(args), io.Discard, io.Discard)
	return err
}

func TestProxyLendsACertificateOnAPortOnlyWhenAllowed(t *testing.T) {
	ca := testcert.NewCA(t)
	cert, key := ca.Issue("cli").Files()
	for product, other := range map[string]string{"nomad": "consul", "consul": "nomad"} {
		t.Run(product, func(t *testing.T) {
			prefix, flags := strings.ToUpper(product), " -servers https://127.0.0.1:1 -tls "
			t.Setenv(prefix+"_CACERT", ca.File())
			assert.NoError(t, configError("-listen 127.0.0.1:0"+flags+product), "a CA alone lends nothing")

			t.Setenv(prefix+"_CLIENT_CERT", cert)
			t.Setenv(prefix+"_CLIENT_KEY", key)

			for _, listen := range []string{"-listen 127.0.0.1:0", "-listen 127.0.0.1:0 -allow-remote"} {
				assert.Regexp(t, prefix+"_CLIENT_CERT.*unix://.*-lend-certificate", configError(listen+flags+product))
				assert.NoError(t, configError(listen+flags+product+" -lend-certificate"))
			}
			assert.NoError(t, configError("-listen unix:///run/proxy.sock"+flags+product))
			assert.NoError(t, configError("-listen 127.0.0.1:0"+flags+other))
		})
	}
}

func TestProxyIgnoresNoTLSVariable(t *testing.T) {
	const flags = "-listen 127.0.0.1:0 -servers "
	for _, name := range strings.Fields("NOMAD_CACERT NOMAD_CAPATH NOMAD_CLIENT_CERT NOMAD_TLS_SERVER_NAME NOMAD_SKIP_VERIFY " +
		"CONSUL_CACERT CONSUL_CAPATH CONSUL_CLIENT_CERT CONSUL_TLS_SERVER_NAME CONSUL_HTTP_SSL_VERIFY") {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "true")
			assert.ErrorContains(t, configError(flags+"https://127.0.0.1:1"), name+" is set; add -tls")
			assert.NoError(t, configError(flags+"http://127.0.0.1:1"), "a plain client would not use it either")
		})
	}

	t.Setenv("CONSUL_HTTP_SSL", "true")
	assert.ErrorContains(t, configError(flags+"http://127.0.0.1:1"), "CONSUL_HTTP_SSL asks for TLS")
	assert.NoError(t, configError(flags+"https://127.0.0.1:1"))
	assert.ErrorContains(t, configError(flags+"unix:///run/a"), "give -tls consul")
	assert.ErrorContains(t, configError(flags+"https://127.0.0.1:1,unix:///run/a -tls consul"), "put the socket first")
}

// Nomad gives a task a socket file that leads to Consul's HTTPS port.
func TestProxySpeaksTLSOverASocketFile(t *testing.T) {
	t.Chdir(t.TempDir()) // a socket's path must be short
	ca := testcert.NewCA(t)
	agent := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.TLS.ServerName)
	}))
	agent.Listener.Close()
	var err error
	agent.Listener, err = net.Listen("unix", "consul.sock")
	require.NoError(t, err)
	agent.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue("agent.test").TLS}}
	agent.Config.ErrorLog = log.New(io.Discard, "", 0)
	agent.StartTLS()
	t.Cleanup(agent.Close)
	t.Setenv("CONSUL_HTTP_SSL", "true")
	t.Setenv("CONSUL_TLS_SERVER_NAME", "agent.test")

	t.Setenv("CONSUL_CACERT", ca.File())
	url, _ := serveProxy(t, "-servers", "unix://consul.sock", "-tls", "consul")
	for _, path := range []string{"/v1/kv/key", "/v1/agent/self"} {
		assert.Equal(t, "200 agent.test", fetch(t, http.MethodGet, url+path))
	}

	t.Setenv("CONSUL_CACERT", testcert.NewCA(t).File())
	url, _ = serveProxy(t, "-servers", "unix://consul.sock", "-tls", "consul")
	assert.Regexp(t, "^500 .*unknown authority", fetch(t, http.MethodGet, url+"/v1/kv/key"))
}
