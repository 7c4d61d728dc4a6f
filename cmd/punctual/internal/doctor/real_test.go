package doctor

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/internal/rig/testcert"
)

var realProducts = map[string]localcluster.Product{"Nomad": localcluster.Nomad, "Consul": localcluster.Consul}

func TestRealServers(t *testing.T) {
	for name, product := range realProducts {
		t.Run(name, func(t *testing.T) {
			s := localcluster.ForTest(t, localcluster.Config{Product: product}).Servers()[0]

			rows := rowsOf(t, s.RPC, s.URL, s.HTTP, "http://"+s.RPC, "https://"+s.HTTP, s.Gossip, "http://"+s.Gossip)

			assertPolled(t, rows[0], name, "RPC", "none")
			assertPolled(t, rows[1], name, "HTTP", "none")
			assert.Equal(t, s.RPC, rows[1].Leader)
			assertFails(t, rows[2], stepProtocol, name+"'s HTTP port", "put http://")
			assertFails(t, rows[3], stepProtocol, name+"'s RPC port", "only host:port")
			assertFails(t, rows[4], stepTLS, "does not use TLS", "http://")
			assertFails(t, rows[5], stepProtocol, "gossip", "RPC port is")
			assertFails(t, rows[6], stepProtocol, "gossip", "HTTP port is")

			ca := testcert.NewCA(t)
			setTLS(t, strings.ToUpper(name), ca, ca.Issue("client.global.nomad", "client.dc1.consul"))
			assertFails(t, rowsOf(t, s.RPC)[0], stepTLS, "does not use TLS", "unset")
		})
	}
}

func TestRealServersWithTLSAndACLs(t *testing.T) {
	for name, product := range realProducts {
		t.Run(name, func(t *testing.T) {
			prefix, domain, tokenVar, gossipKey := "CONSUL", ".dc1.consul", "CONSUL_HTTP_TOKEN", `encrypt = "AAAAAAAAAAAAAAAAAAAAAA=="`
			if product == localcluster.Nomad {
				prefix, domain, tokenVar, gossipKey = "NOMAD", ".global.nomad", "NOMAD_TOKEN", "server { "+gossipKey+" }"
			}
			ca := testcert.NewCA(t)
			cert, key := issue(ca, 90, "server"+domain, "127.0.0.1").Files()
			cluster := localcluster.ForTest(t, localcluster.Config{
				Product: product, ACL: true, HTTPS: true, TLS: &localcluster.TLSFiles{CA: ca.File(), Cert: cert, Key: key}, Extra: gossipKey,
			})
			s := cluster.Servers()[0]
			bothFail := func(step, cause, fix string) {
				t.Helper()
				for _, row := range rowsOf(t, s.RPC, s.URL) {
					assertFails(t, row, step, cause, fix)
				}
			}

			rows := rowsOf(t, s.RPC, s.URL, "http://"+s.HTTP, s.HTTP, "https://"+s.RPC, s.Gossip)
			assertFails(t, rows[0], stepTLS, "requires TLS", prefix+"_CACERT")
			assertFails(t, rows[1], stepTLS, "not trusted", prefix+"_CACERT")
			assertFails(t, rows[2], stepTLS, "requires TLS", "https://")
			assertFails(t, rows[3], stepProtocol, "HTTPS port", "put https://")
			assertFails(t, rows[4], stepProtocol, name+"'s RPC port", "only host:port")
			assertFails(t, rows[5], stepProtocol, "gossip", "RPC port is")

			setTLS(t, prefix, ca, testcert.NewCA(t).Issue("client"+domain))
			bothFail(stepTLS, "refused the client's certificate", "the cluster's CA")
			setTLS(t, prefix, ca, issue(ca, 30, "client"+domain))
			bothFail(stepToken, "there is no token", "set "+tokenVar)
			t.Setenv(tokenVar, nomadToken)
			bothFail(stepToken, "refused the token", tokenVar)

			t.Setenv(tokenVar, cluster.Token())
			for i, row := range rowsOf(t, s.RPC, s.URL) {
				assertPolled(t, row, name, []string{"RPC", "HTTP"}[i], "accepted")
				assert.Equal(t, []*int{new(90), new(30)}, []*int{row.DaysLeft.Server, row.DaysLeft.Client})
			}

			t.Setenv(tokenVar, tokenWithNoRights(t, cluster, product))
			for _, row := range rowsOf(t, s.RPC, s.URL) {
				assert.Equal(t, "accepted", row.Token)
				assert.Contains(t, strings.Join(row.Warnings, ""), "ACLs hide")
			}

			if product == localcluster.Nomad {
				setTLS(t, prefix, ca, ca.Issue("cli"+domain))
				rows = rowsOf(t, s.RPC, s.URL)
				assertFails(t, rows[0], stepTLS, "names cli.global.nomad", "for client.global.nomad")
				assertPolled(t, rows[1], name, "HTTP", "accepted")
			}
		})
	}
}

func tokenWithNoRights(t *testing.T, cluster *localcluster.Cluster, product localcluster.Product) string {
	method, request := http.MethodPut, map[string]any{}
	if product == localcluster.Nomad {
		method, request = http.MethodPost, map[string]any{"Type": "client", "Policies": []string{"missing"}}
	}
	var token struct{ SecretID string }
	require.NoError(t, cluster.API(t.Context(), method, "/v1/acl/token", request, &token))
	return token.SecretID
}
