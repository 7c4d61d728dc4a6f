package localcluster_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/internal/rig/localcluster"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func forEachProduct(t *testing.T, test func(*testing.T, localcluster.Product)) {
	t.Parallel()
	for _, product := range []localcluster.Product{localcluster.Nomad, localcluster.Consul} {
		t.Run(product.String(), func(t *testing.T) {
			t.Parallel()
			test(t, product)
		})
	}
}

func TestClusterSurvivesEachFault(t *testing.T) {
	forEachProduct(t, func(t *testing.T, product localcluster.Product) {
		ctx := t.Context()
		c := localcluster.ForTest(t, localcluster.Config{Product: product, Servers: 3})
		first, err := c.Leader(ctx)
		require.NoError(t, err)

		require.NoError(t, first.Freeze())
		second, err := c.Leader(ctx)
		require.NoError(t, err)
		assert.NotSame(t, first, second)
		require.NoError(t, first.Thaw())
		require.NoError(t, c.Wait(ctx))

		first.Kill()
		_, err = net.Dial("tcp", first.RPC)
		require.Error(t, err)
		require.NoError(t, first.Restart())
		require.NoError(t, c.Wait(ctx))
		leader, err := c.LeaderSeenBy(ctx, first)
		require.NoError(t, err)
		assert.NotNil(t, leader)

		added, err := c.Add(ctx)
		require.NoError(t, err)
		require.NoError(t, c.Remove(ctx, first))
		var peers []string
		require.NoError(t, c.API(ctx, http.MethodGet, "/v1/status/peers", nil, &peers))
		assert.ElementsMatch(t, c.Addrs(), peers)
		assert.Contains(t, peers, added.RPC)
		assert.NotContains(t, peers, first.RPC)
	})
}

func TestACLsAndTLS(t *testing.T) {
	forEachProduct(t, func(t *testing.T, product localcluster.Product) {
		name := "server.west." + product.String()
		files, cert := selfSigned(t, name)
		c := localcluster.ForTest(t, localcluster.Config{Product: product, Region: "west", ACL: true, TLS: files})
		s := c.Servers()[0]

		require.NoError(t, c.API(t.Context(), http.MethodGet, "/v1/acl/tokens", nil, nil))
		resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + s.HTTP + "/v1/acl/tokens")
		require.NoError(t, err)
		defer resp.Body.Close()
		assert.Equal(t, http.StatusForbidden, resp.StatusCode, "without the token")

		conn, err := net.Dial("tcp", s.RPC)
		require.NoError(t, err)
		defer conn.Close()
		_, err = conn.Write([]byte{map[localcluster.Product]byte{localcluster.Nomad: 4, localcluster.Consul: 3}[product]})
		require.NoError(t, err)
		roots := x509.NewCertPool()
		roots.AddCert(cert.Leaf)
		config := &tls.Config{ServerName: name, RootCAs: roots, Certificates: []tls.Certificate{cert}}
		assert.NoError(t, tls.Client(conn, config).HandshakeContext(t.Context()))
	})
}

func TestRebuildKeepsOnlyTheToken(t *testing.T) {
	forEachProduct(t, func(t *testing.T, product localcluster.Product) {
		ctx := t.Context()
		c := localcluster.ForTest(t, localcluster.Config{Product: product, ACL: true})
		path := map[localcluster.Product]string{localcluster.Nomad: "/v1/namespace/old", localcluster.Consul: "/v1/kv/old"}[product]
		require.NoError(t, c.API(ctx, http.MethodPut, path, map[string]string{"Name": "old"}, nil))
		require.NoError(t, c.API(ctx, http.MethodGet, path, nil, nil))

		require.NoError(t, c.Rebuild(ctx))

		assert.ErrorContains(t, c.API(ctx, http.MethodGet, path, nil, nil), "404")
		assert.NoError(t, c.API(ctx, http.MethodGet, "/v1/acl/tokens", nil, nil))
	})
}

func TestHTTPS(t *testing.T) {
	forEachProduct(t, func(t *testing.T, product localcluster.Product) {
		files, _ := selfSigned(t, "server.west."+product.String())
		c := localcluster.ForTest(t, localcluster.Config{Product: product, Region: "west", TLS: files, HTTPS: true})

		assert.Equal(t, []string{"https://" + c.Servers()[0].HTTP}, c.URLs())
		assert.NoError(t, c.API(t.Context(), http.MethodGet, "/v1/status/leader", nil, nil))
	})
}

func TestAgentRejoinsAfterARestart(t *testing.T) {
	t.Parallel()
	c := localcluster.ForTest(t, localcluster.Config{Product: localcluster.Consul, ACL: true})
	agent, err := c.AddAgent(t.Context(), "")
	require.NoError(t, err)
	assert.Equal(t, []*localcluster.Server{agent}, c.Agents())
	assert.NotContains(t, c.Servers(), agent)

	require.NoError(t, agent.Restart())
	require.NoError(t, c.Wait(t.Context()))
	leader, err := c.LeaderSeenBy(t.Context(), agent)
	require.NoError(t, err)
	assert.Same(t, c.Servers()[0], leader)
}

func TestJoinFederatesRegions(t *testing.T) {
	forEachProduct(t, func(t *testing.T, product localcluster.Product) {
		east := localcluster.ForTest(t, localcluster.Config{Product: product, Region: "east"})
		west := localcluster.ForTest(t, localcluster.Config{Product: product, Region: "west", Join: east})

		var leader string
		require.NoError(t, east.API(t.Context(), http.MethodGet, "/v1/status/leader?region=west&dc=west", nil, &leader))
		assert.Equal(t, west.Addrs()[0], leader)
	})
}

func TestBadExtraConfigIsReportedWithTheServersWords(t *testing.T) {
	forEachProduct(t, func(t *testing.T, product localcluster.Product) {
		_, err := localcluster.Start(t.Context(), localcluster.Config{
			Product: product, Binary: localcluster.Binary(t, product), Extra: "no_such_setting = 1",
		})
		assert.ErrorContains(t, err, "ended by itself")
		assert.ErrorContains(t, err, "no_such_setting")
	})
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	_, err := localcluster.Start(t.Context(), localcluster.Config{})
	assert.ErrorContains(t, err, "Config.Binary")
	_, err = localcluster.Start(t.Context(), localcluster.Config{Binary: "x", Servers: -1})
	assert.ErrorContains(t, err, "Config.Servers")
	t.Setenv("PATH", t.TempDir())
	_, err = localcluster.Start(t.Context(), localcluster.Config{Binary: "nomad"})
	assert.ErrorIs(t, err, exec.ErrNotFound)
}

type verdictRecorder struct {
	localcluster.TB
	verdict string
}

func (r *verdictRecorder) Skipf(f string, args ...any) {
	r.verdict = "skip: " + fmt.Sprintf(f, args...)
}
func (r *verdictRecorder) Fatalf(f string, args ...any) {
	r.verdict = "fail: " + fmt.Sprintf(f, args...)
}

func TestMissingBinarySkipsExceptInCI(t *testing.T) {
	r := &verdictRecorder{TB: t}
	t.Setenv("CONSUL_BIN", "")
	t.Setenv("CI", "")
	localcluster.Binary(r, localcluster.Consul)
	assert.Contains(t, r.verdict, "skip: set CONSUL_BIN")
	t.Setenv("CI", "true")
	localcluster.Binary(r, localcluster.Consul)
	assert.Contains(t, r.verdict, "fail: CONSUL_BIN")
}

// selfSigned makes a certificate that is its own authority.
func selfSigned(t *testing.T, name string) (*localcluster.TLSFiles, tls.Certificate) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		DNSNames: []string{name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = name
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)

	dir := t.TempDir()
	certFile, keyFile := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	require.NoError(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}), 0o600))
	cert, err := tls.LoadX509KeyPair(certFile, keyFile)
	require.NoError(t, err)
	return &localcluster.TLSFiles{CA: certFile, Cert: certFile, Key: keyFile}, cert
}
