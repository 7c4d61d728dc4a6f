package httpapi_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/testcert"
	"github.com/punctual/punctual/rpc"
)

// verifyingAgent requires a client certificate that ca signed.
func verifyingAgent(t *testing.T, ca *testcert.CA, http2 bool) *httptest.Server {
	return serveTLS(t, &tls.Config{Certificates: []tls.Certificate{ca.Issue("127.0.0.1").TLS}, ClientCAs: ca.Pool(), ClientAuth: tls.RequireAndVerifyClientCert}, http2)
}

func TestCertificateErrorsAreFinalAndReplacedFilesAreUsed(t *testing.T) {
	for prefix, fromEnv := range map[string]func() (func() (*tls.Config, error), error){"NOMAD": httpapi.NomadTLS, "CONSUL": httpapi.ConsulTLS} {
		t.Run(prefix, func(t *testing.T) {
			ca, dir := testcert.NewCA(t), t.TempDir()
			agent := verifyingAgent(t, ca, false)
			caFile, certFile, keyFile := filepath.Join(dir, "ca"), filepath.Join(dir, "cert"), filepath.Join(dir, "key")
			testcert.NewCA(t).Issue("old").Replace(caFile, certFile, keyFile)
			t.Setenv(prefix+"_CACERT", caFile)
			t.Setenv(prefix+"_CLIENT_CERT", certFile)
			t.Setenv(prefix+"_CLIENT_KEY", keyFile)
			source, err := fromEnv()
			require.NoError(t, err)
			transport, err := httpapi.New(httpapi.Config{TLS: source})
			require.NoError(t, err)
			defer transport.Close()
			get := func() (string, error) {
				reply, err := transport.Client().Get(agent.URL + "/v1/jobs")
				if err != nil {
					return "", err
				}
				defer reply.Body.Close()
				body, err := io.ReadAll(reply.Body)
				return string(body), err
			}

			_, err = get()
			require.ErrorContains(t, err, "unknown authority")
			assert.NotErrorIs(t, err, rpc.ErrUnavailable)

			ca.Issue("new").Replace(caFile, certFile, keyFile)
			assert.EventuallyWithT(t, func(t *assert.CollectT) {
				name, err := get()
				assert.NoError(t, err)
				assert.Equal(t, "new", name)
			}, 10*time.Second, 50*time.Millisecond)
		})
	}
}

// Under TLS 1.3 the server refuses after the handshake, and hangs up while the client is writing.
func TestEveryDialNamesARefusedCertificate(t *testing.T) {
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			ca := testcert.NewCA(t)
			agent := verifyingAgent(t, ca, http2)
			named := func(e client.DialEvent) {
				if !errors.Is(e.Err, client.ErrSuperseded) {
					assert.ErrorContains(t, e.Err, "requires a client certificate")
				}
			}
			for range 50 {
				transport, err := httpapi.New(httpapi.Config{
					TLS:   func() (*tls.Config, error) { return &tls.Config{RootCAs: ca.Pool()}, nil },
					Hooks: client.Hooks{Dial: named},
				})
				require.NoError(t, err)

				_, err = transport.Client().Get(agent.URL + "/v1/jobs") //nolint:bodyclose // there is no reply
				transport.Close()

				require.ErrorContains(t, err, "requires a client certificate")
				require.False(t, t.Failed())
			}
		})
	}
}
