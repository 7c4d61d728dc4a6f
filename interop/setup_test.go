package interop_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	nomad "github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/internal/rig/testcert"
	"github.com/punctual/punctual/rpc"
)

// countCalls shows whether requests went through a transport, and not past it.
func countCalls(calls *atomic.Int64) client.Hooks {
	return client.Hooks{Call: func(client.CallEvent) { calls.Add(1) }}
}

func assertStores(t *testing.T, s store) {
	t.Helper()
	require.NoError(t, s.put(t.Context(), "key", t.Name()))
	value, _, err := s.get(t.Context(), "key", 0, 0)
	require.NoError(t, err)
	assert.Equal(t, t.Name(), value)
}

func assertFailsQuickly(t *testing.T, s store, want string) error {
	t.Helper()
	start := time.Now()
	_, err := s.idle(t.Context(), 1, time.Minute)
	t.Logf("after %s: %v", seconds(time.Since(start)), err)
	assert.Less(t, time.Since(start), within(3*time.Second))
	assert.ErrorContains(t, err, want)
	return err
}

func TestTLS(t *testing.T) {
	ca := setTLSVariables(t)
	test := func(t *testing.T, product localcluster.Product) {
		c := startCluster(t, secured(localcluster.Config{Product: product}, ca))
		server := c.Servers()[0]
		// ownTLS gives the files to the official client's own TLS set-up.
		ownTLS := func(t *testing.T, calls *atomic.Int64, caFile, cert, key string) store {
			httpClient := newTransport(t, httpapi.Config{Hooks: countCalls(calls)}).Client()
			if product == localcluster.Nomad {
				require.NoError(t, nomad.ConfigureTLS(httpClient, &nomad.TLSConfig{CACert: caFile, ClientCert: cert, ClientKey: key}))
			} else {
				config, err := consul.SetupTLSConfig(&consul.TLSConfig{CAFile: caFile, CertFile: cert, KeyFile: key})
				require.NoError(t, err)
				httpClient.Transport.(*http.Transport).TLSClientConfig = config
			}
			return c.store(t, server.URL, httpClient)
		}
		cert, key := ca.Issue("operator").Files()

		t.Run("from the variables", func(t *testing.T) { assertStores(t, c.store(t, server.URL, c.httpapi(t, httpapi.Config{}))) })
		t.Run("set up by the official client", func(t *testing.T) {
			var calls atomic.Int64
			assertStores(t, ownTLS(t, &calls, ca.File(), cert, key))
			assert.EqualValues(t, 2, calls.Load())
		})
		t.Run("another authority", func(t *testing.T) {
			_ = assertFailsQuickly(t, ownTLS(t, new(atomic.Int64), testcert.NewCA(t).File(), cert, key), "unknown authority")
		})
		t.Run("no certificate", func(t *testing.T) {
			for _, name := range []string{"NOMAD_CLIENT_CERT", "NOMAD_CLIENT_KEY", "CONSUL_CLIENT_CERT", "CONSUL_CLIENT_KEY"} {
				t.Setenv(name, "")
			}
			_ = assertFailsQuickly(t, ownTLS(t, new(atomic.Int64), ca.File(), "", ""), "certificate")
		})
		t.Run("http for https", func(t *testing.T) {
			_ = assertFailsQuickly(t, c.store(t, "http://"+server.HTTP, c.httpapi(t, httpapi.Config{})), "HTTPS")
		})
		t.Run("the RPC port", func(t *testing.T) { assertRPCPortIsNamed(t, c) })
	}
	for _, product := range []localcluster.Product{localcluster.Nomad, localcluster.Consul} {
		t.Run(product.String(), func(t *testing.T) { test(t, product) }) // in turn, since a case changes the variables
	}
}

func TestRPCPortWithoutTLS(t *testing.T) {
	t.Parallel()
	forEachProduct(t, func(t *testing.T, product localcluster.Product) {
		assertRPCPortIsNamed(t, startCluster(t, localcluster.Config{Product: product}))
	})
}

func assertRPCPortIsNamed(t *testing.T, c *cluster) {
	name := map[localcluster.Product]string{localcluster.Nomad: "Nomad", localcluster.Consul: "Consul"}[c.product]
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			address := scheme + "://" + c.Addrs()[0]
			s := c.store(t, address, c.httpapi(t, httpapi.Config{Servers: []string{address}}))
			assert.ErrorIs(t, assertFailsQuickly(t, s, name+"'s RPC port"), rpc.ErrMalformed)
		})
	}
}

func TestConsulsTransportSetting(t *testing.T) {
	ca := setTLSVariables(t)
	c := startCluster(t, secured(localcluster.Config{Product: localcluster.Consul}, ca))
	var calls atomic.Int64
	config := consul.DefaultConfig()
	config.Address, config.Token = c.URLs()[0], c.Token()
	config.Transport = c.httpapi(t, httpapi.Config{Hooks: countCalls(&calls)}).Transport.(*http.Transport)
	client, err := consul.NewClient(config)
	require.NoError(t, err)

	assertStores(t, consulStore{client})
	assert.EqualValues(t, 2, calls.Load())
}

func TestSocketFile(t *testing.T) {
	t.Parallel()
	forEachProduct(t, func(t *testing.T, product localcluster.Product) {
		socket := filepath.Join(shortTempDir(t), "http.sock")
		c := startCluster(t, localcluster.Config{Product: product})
		addresses := []string{"http://localhost"}
		if product == localcluster.Consul {
			_, err := c.AddAgent(t.Context(), fmt.Sprintf(`addresses { http = "127.0.0.1 unix://%s" }`, socket))
			require.NoError(t, err)
		} else { // a Nomad server has no socket of its own
			haproxy{backEnds: c.Servers(), socket: socket}.start(t)
			addresses = append(addresses, "unix://"+socket)
		}

		for _, address := range addresses {
			var calls atomic.Int64
			config := httpapi.Config{Servers: []string{"unix://" + socket}, Dial: dialOnly(t, socket), Hooks: countCalls(&calls)}
			assertStores(t, c.store(t, address, c.httpapi(t, config)))
			assert.EqualValues(t, 2, calls.Load(), address)
		}
	})
}

// dialOnly guards a socket's address, which looks like a port of localhost that is not the test's to dial.
func dialOnly(t *testing.T, socket string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		if !assert.Equal(t, "unix "+socket, network+" "+addr) {
			return nil, net.ErrClosed
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
}
