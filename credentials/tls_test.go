package credentials

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/testcert"
)

type source = func() (*tls.Config, error)

func filesOf(ca *testcert.CA, leaf *testcert.Leaf) TLS {
	cert, key := leaf.Files()
	return TLS{CAFile: ca.File(), CertFile: cert, KeyFile: key, ServerName: "server"}
}

func clientOf(t *testing.T, files TLS) source {
	t.Helper()
	client, err := files.Client()
	require.NoError(t, err)
	return client
}

func serverOf(t *testing.T, files TLS, clientNames ...string) source {
	t.Helper()
	server, err := files.Server(clientNames...)
	require.NoError(t, err)
	return server
}

// handshake returns the name that the server saw, and what each side made of the other.
func handshake(t *testing.T, client, server source) (seen string, clientErr, serverErr error) {
	t.Helper()
	clientConfig, err := client()
	require.NoError(t, err)
	serverConfig, err := server()
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	far, err := listener.Accept()
	require.NoError(t, err)

	done := make(chan struct{})
	go func() {
		defer close(done)
		conn := tls.Server(far, serverConfig)
		defer conn.Close()
		if serverErr = conn.Handshake(); serverErr == nil {
			seen = conn.ConnectionState().PeerCertificates[0].Subject.CommonName
		}
	}()
	_, clientErr = io.ReadAll(tls.Client(near, clientConfig))
	near.Close()
	<-done
	return seen, clientErr, serverErr
}

func admitted(t *testing.T, client, server source) string {
	t.Helper()
	seen, clientErr, serverErr := handshake(t, client, server)
	require.NoError(t, clientErr)
	require.NoError(t, serverErr)
	return seen
}

func TestPEMAsPeopleSaveIt(t *testing.T) {
	ca := testcert.NewCA(t)
	server := serverOf(t, filesOf(ca, ca.Issue("server")))
	leaf := ca.Intermediate().Issue("me") // admitted only if the whole chain is read
	bundle, chain, key := string(testcert.NewCA(t).PEM)+string(ca.PEM), string(leaf.CertPEM), string(leaf.KeyPEM)
	bare := func(s string) string { return strings.TrimSuffix(s, "\n") }

	type contents struct{ ca, cert, key string }
	cases := map[string]contents{
		"key after the chain":  {bundle, chain + key, ""},
		"key before the chain": {bundle, key + chain, ""},
		"joined with no break": {strings.ReplaceAll(bundle, "-\n-", "--"), bare(chain) + key, ""},
		"joined with a BOM":    {bundle, byteOrderMark + chain + byteOrderMark + key, ""},
		"text around blocks":   {"# Our CAs\n" + bundle, "Bag Attributes\n  friendlyName: me\n" + chain + "end\n", key},
		"EC parameters":        {bundle, chain, "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n" + key},
	}
	for name, save := range savedAs {
		cases[name] = contents{save(bundle), save(chain), save(key)}
	}
	for name, text := range cases {
		t.Run(name, func(t *testing.T) {
			files := TLS{CAFile: newFile(t, text.ca), CertFile: newFile(t, text.cert), ServerName: "server"}
			if text.key != "" {
				files.KeyFile = newFile(t, text.key)
			}
			assert.Equal(t, "me", admitted(t, clientOf(t, files), server))
		})
	}
}

func TestCAFileMayBeADirectory(t *testing.T) {
	ca := testcert.NewCA(t)
	files := filesOf(ca, ca.Issue("me"))
	files.CAFile = t.TempDir()
	rewrite(t, filepath.Join(files.CAFile, "README"), "our CAs")
	rewrite(t, filepath.Join(files.CAFile, "a.pem"), testcert.NewCA(t).PEM)
	rewrite(t, filepath.Join(files.CAFile, "b.pem"), ca.PEM)
	require.NoError(t, os.Mkdir(filepath.Join(files.CAFile, "old"), 0o700))

	assert.Equal(t, "me", admitted(t, clientOf(t, files), serverOf(t, filesOf(ca, ca.Issue("server")))))
}

func TestOnlyAClientReadsTheFoldersInADirectoryOfCAs(t *testing.T) {
	ca, dir := testcert.NewCA(t), t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "eu", "dc1"), 0o700))
	rewrite(t, filepath.Join(dir, "eu", "dc1", "ca.pem"), ca.PEM)
	require.NoError(t, os.Symlink(dir, filepath.Join(dir, "eu", "loop")))
	files := filesOf(ca, ca.Issue("me"))
	files.CAFile = filepath.Join(dir, "eu", "loop")

	assert.Equal(t, "me", admitted(t, clientOf(t, files), serverOf(t, filesOf(ca, ca.Issue("server")))))
	_, err := files.Server()
	assert.ErrorContains(t, err, "holds no PEM certificate")

	for i := range maxEntries {
		rewrite(t, filepath.Join(dir, strconv.Itoa(i)), "")
	}
	_, err = files.Client()
	assert.ErrorContains(t, err, "more than 4096 files")
}

func TestTLSMistakesAreNamedWithoutTheKey(t *testing.T) {
	ca := testcert.NewCA(t)
	leaf := ca.Issue("me")
	good, now := filesOf(ca, leaf), time.Now()
	locked := func(kind string, headers map[string]string) string {
		return newFile(t, pem.EncodeToMemory(&pem.Block{Type: kind, Headers: headers, Bytes: []byte("x")}))
	}
	with := func(ca, cert, key string) TLS { return TLS{CAFile: ca, CertFile: cert, KeyFile: key} }

	for name, tc := range map[string]struct {
		files TLS
		want  string
	}{
		"no CA":          {with("", good.CertFile, good.KeyFile), "without a CA file"},
		"no certificate": {with(good.CAFile, "", good.KeyFile), "no certificate file"},
		"no key":         {with(good.CAFile, good.CertFile, ""), "no key file is given"},
		"missing CA":     {with(good.CAFile+"x", "", ""), "CA file: "},
		"empty CA":       {with(newFile(t, ""), "", ""), "holds no PEM certificate"},
		"DER":            {with(newFile(t, leaf.TLS.Certificate[0]), "", ""), "DER and PKCS #12 must be converted"},
		"cut short":      {with(newFile(t, string(ca.PEM)+string(ca.PEM[:99])), "", ""), "PEM block 2 is cut short"},
		"swapped":        {with(good.CAFile, good.KeyFile, good.CertFile), "holds no PEM certificate"},
		"another's key":  {with(good.CAFile, good.CertFile, newFile(t, ca.Issue("x").KeyPEM)), "does not fit"},
		"PKCS #8 locked": {with(good.CAFile, good.CertFile, locked("ENCRYPTED PRIVATE KEY", nil)), "has a passphrase"},
		"PKCS #1 locked": {with(good.CAFile, good.CertFile, locked("RSA PRIVATE KEY", map[string]string{"Proc-Type": "4,ENCRYPTED"})), "has a passphrase"},
		"PEM for a path": {with(good.CAFile, good.CertFile, string(leaf.KeyPEM)), "PEM text where the path"},
		"expired":        {filesOf(ca, ca.IssueValid(now.Add(-2*time.Hour), now.Add(-time.Hour), "me")), "expired at"},
		"not yet valid":  {filesOf(ca, ca.IssueValid(now.Add(time.Hour), now.Add(2*time.Hour), "me")), "not valid until"},
	} {
		_, err := tc.files.Client()

		require.ErrorContains(t, err, tc.want, name)
		assert.NotContains(t, err.Error(), strings.Split(string(leaf.KeyPEM), "\n")[1], name)
	}

	_, err := TLS{CAFile: good.CAFile}.Server()
	assert.ErrorContains(t, err, "needs a certificate file")
}

func TestEachSideChecksTheOther(t *testing.T) {
	ca, other := testcert.NewCA(t), testcert.NewCA(t)
	server := serverOf(t, filesOf(ca, ca.Issue("server")), "me", "you")
	wrongName := filesOf(ca, ca.Issue("me"))
	wrongName.ServerName = "elsewhere"

	assert.Equal(t, "you", admitted(t, clientOf(t, filesOf(ca, ca.Issue("you"))), server))
	for name, tc := range map[string]struct {
		files                  TLS
		clientSays, serverSays string
	}{
		"the server's CA":   {filesOf(other, ca.Issue("me")), "unknown authority", "bad certificate"},
		"the server's name": {wrongName, "valid for server, not elsewhere", "bad certificate"},
		"the client's CA":   {filesOf(ca, other.Issue("me")), "unknown certificate authority", "unknown authority"},
		"the client's name": {filesOf(ca, ca.Issue("them")), "bad certificate", `valid for ["them"], not for me or you`},
		"no certificate":    {TLS{CAFile: ca.File(), ServerName: "server"}, "certificate required", "didn't provide a certificate"},
	} {
		_, clientErr, serverErr := handshake(t, clientOf(t, tc.files), server)

		assert.ErrorContains(t, clientErr, tc.clientSays, name)
		assert.ErrorContains(t, serverErr, tc.serverSays, name)
	}
}

func TestHalfWrittenFilesKeepTheLastGoodOnes(t *testing.T) {
	ca := testcert.NewCA(t)
	server := serverOf(t, filesOf(ca, ca.Issue("server")))
	files := filesOf(ca, ca.Issue("old"))
	client := clientOf(t, files)
	renewed := ca.Intermediate().Issue("new")

	rewrite(t, files.CAFile, ca.PEM[:100])
	assert.Equal(t, "old", admitted(t, client, server), "half a CA")
	rewrite(t, files.KeyFile, renewed.KeyPEM)
	assert.Equal(t, "old", admitted(t, client, server), "a new key and the old certificate")
	require.NoError(t, os.Remove(files.CertFile))
	assert.Equal(t, "old", admitted(t, client, server), "no certificate")
	rewrite(t, files.CertFile, renewed.CertPEM[:len(renewed.CertPEM)-100])
	assert.Equal(t, "old", admitted(t, client, server), "half a chain")
	rewrite(t, files.CertFile, renewed.CertPEM)
	assert.Equal(t, "new", admitted(t, client, server))
}

func TestBothSidesMoveToANewCA(t *testing.T) {
	oldCA, newCA := testcert.NewCA(t), testcert.NewCA(t)
	clientFiles, serverFiles := filesOf(oldCA, oldCA.Issue("old")), filesOf(oldCA, oldCA.Issue("server"))
	client, server := clientOf(t, clientFiles), serverOf(t, serverFiles)
	renew := func(files TLS, leaf *testcert.Leaf) {
		rewrite(t, files.CAFile, newCA.PEM)
		rewrite(t, files.CertFile, leaf.CertPEM)
		rewrite(t, files.KeyFile, leaf.KeyPEM)
	}

	renew(serverFiles, newCA.Issue("server"))
	_, clientErr, _ := handshake(t, client, server)
	require.ErrorContains(t, clientErr, "unknown authority")

	renew(clientFiles, newCA.Issue("new"))
	assert.Equal(t, "new", admitted(t, client, server))
}

func TestACertificateThatExpiresInUseSaysWhyItWasNotRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca := testcert.NewCA(t)
		forAnHour := func() *testcert.Leaf { return ca.IssueValid(time.Now(), time.Now().Add(time.Hour), "me") }
		files := filesOf(ca, forAnHour())
		client := clientOf(t, files)

		time.Sleep(61 * time.Minute)
		_, err := client()
		require.ErrorContains(t, err, "expired at 2000-01-01T01:00:00Z")

		renewed := forAnHour()
		rewrite(t, files.CertFile, renewed.CertPEM)
		_, err = client()
		require.ErrorContains(t, err, "does not fit")

		rewrite(t, files.KeyFile, renewed.KeyPEM)
		cfg, err := client()
		require.NoError(t, err)
		assert.Equal(t, renewed.TLS.Certificate, cfg.Certificates[0].Certificate)
	})
}
