package interop_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/internal/rig/testcert"
)

// cluster is a real cluster, and what its clients need to know of it.
type cluster struct {
	*localcluster.Cluster
	product localcluster.Product
	https   bool
}

func startCluster(t *testing.T, config localcluster.Config) *cluster {
	t.Helper()
	return &cluster{localcluster.ForTest(t, config), config.Product, config.HTTPS}
}

func (c *cluster) addAgent(t *testing.T) *localcluster.Server {
	t.Helper()
	agent, err := c.AddAgent(t.Context(), "")
	require.NoError(t, err)
	return agent
}

// byRole returns the followers, and then the leader.
func (c *cluster) byRole(t *testing.T) (followers []*localcluster.Server, leader *localcluster.Server) {
	t.Helper()
	leader, err := c.Leader(t.Context())
	require.NoError(t, err)
	return slices.DeleteFunc(c.Servers(), func(s *localcluster.Server) bool { return s == leader }), leader
}

func urls(servers ...*localcluster.Server) []string {
	var urls []string
	for _, s := range servers {
		urls = append(urls, s.URL)
	}
	return urls
}

// secured returns config with ACLs, and with mutual TLS on every port.
func secured(config localcluster.Config, ca *testcert.CA) localcluster.Config {
	cert, key := ca.Issue("server.global.nomad", "server.dc1.consul", "127.0.0.1").Files()
	config.ACL, config.HTTPS, config.TLS = true, true, &localcluster.TLSFiles{CA: ca.File(), Cert: cert, Key: key}
	return config
}

// setTLSVariables sets both products' usual variables to an operator's certificate, and returns its authority.
func setTLSVariables(t *testing.T) *testcert.CA {
	ca := testcert.NewCA(t)
	for prefix, name := range map[string]string{"NOMAD": "cli.global.nomad", "CONSUL": "cli.dc1.consul"} {
		cert, key := ca.Issue(name).Files()
		t.Setenv(prefix+"_CACERT", ca.File())
		t.Setenv(prefix+"_CLIENT_CERT", cert)
		t.Setenv(prefix+"_CLIENT_KEY", key)
	}
	return ca
}
