package localcluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/punctual/punctual/internal/rig/child"
)

// consulToken is the management token of every Consul cluster with ACLs.
const consulToken = "00000000-0000-4000-8000-000000000001"

// configure writes the server's configuration and sets the command that runs it.
func (c *Cluster) configure(s *Server, peers []*Server, extra string) error {
	flag, hcl := "-config", c.nomadConfig
	if c.cfg.Product == Consul {
		flag, hcl = "-config-file", c.consulConfig
	}
	s.command = child.Command{
		Path: c.cfg.Binary,
		Args: []string{"agent"},
		Log:  filepath.Join(c.dir, s.Name+".log"),
		// The user's own settings must not point these servers at a real cluster.
		Env: slices.DeleteFunc(os.Environ(), func(v string) bool {
			return strings.HasPrefix(v, "NOMAD_") || strings.HasPrefix(v, "CONSUL_") || strings.HasPrefix(v, "VAULT_")
		}),
	}
	for i, text := range []string{hcl(s, peers), c.cfg.Extra, extra} {
		if text == "" {
			continue
		}
		path := filepath.Join(c.dir, fmt.Sprintf("%s.%d.hcl", s.Name, i))
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return err
		}
		s.command.Args = append(s.command.Args, flag, path)
	}
	return nil
}

func (c *Cluster) dataDir(s *Server) string { return filepath.Join(c.dir, s.Name) }

func (c *Cluster) nomadConfig(s *Server, peers []*Server) string {
	if c.cfg.Join != nil {
		peers = slices.Concat(peers, c.cfg.Join.Servers())
	}
	hcl := fmt.Sprintf(`name = %q
region = %q
data_dir = %q
bind_addr = "127.0.0.1"
ports { http = %d, rpc = %d, serf = %d }
advertise { http = %q, rpc = %q, serf = %q }
disable_update_check = true
server {
  enabled = true
  bootstrap_expect = %d
  num_schedulers = 1
  heartbeat_grace = "1h"
  server_join { retry_join = %s, retry_interval = "1s" }
}
consul { address = %q, auto_advertise = false, server_auto_join = false, client_auto_join = false }
limits { rpc_max_conns_per_client = 0 }
autopilot { cleanup_dead_servers = false, server_stabilization_time = "1s" }
acl { enabled = %t }
`, s.Name, c.cfg.Region, c.dataDir(s),
		s.ports.http, s.ports.rpc, s.ports.gossip, s.HTTP, s.advertised, s.Gossip,
		c.cfg.Servers, joinList(s, peers, gossipPort), child.Loopback(s.ports.spare), c.cfg.ACL)
	if t := c.cfg.TLS; t != nil {
		hcl += fmt.Sprintf("tls { rpc = true, http = %t, verify_https_client = %[1]t, verify_server_hostname = true, ca_file = %q, cert_file = %q, key_file = %q }\n",
			c.cfg.HTTPS, t.CA, t.Cert, t.Key)
	}
	return hcl
}

func (c *Cluster) consulConfig(s *Server, peers []*Server) string {
	ports := fmt.Sprintf("http = %d", s.ports.http)
	if c.cfg.HTTPS {
		ports = fmt.Sprintf("http = -1, https = %d", s.ports.http)
	}
	if !s.isAgent() {
		ports += fmt.Sprintf(", server = %d, serf_wan = %d", s.ports.rpc, s.ports.spare)
	}
	hcl := fmt.Sprintf(`node_name = %q
datacenter = %q
data_dir = %q
bind_addr = "127.0.0.1"
client_addr = "127.0.0.1"
ports { %s, serf_lan = %d, dns = -1 }
retry_join = %s
retry_interval = "1s"
disable_update_check = true
disable_host_node_id = true
`, s.Name, c.cfg.Region, c.dataDir(s), ports, s.ports.gossip, joinList(s, peers, gossipPort))
	if !s.isAgent() {
		hcl += fmt.Sprintf(`server = true
bootstrap_expect = %d
performance { raft_multiplier = 1 }
limits { rpc_max_conns_per_client = 1000 }
autopilot { cleanup_dead_servers = false, server_stabilization_time = "1s" }
`, c.cfg.Servers)
	}
	if c.cfg.Join != nil && !s.isAgent() {
		hcl += fmt.Sprintf("retry_join_wan = %s\nretry_interval_wan = \"1s\"\n", joinList(s, c.cfg.Join.Servers(), wanPort))
	}
	if c.cfg.ACL {
		hcl += fmt.Sprintf("primary_datacenter = %q\nacl { enabled = true, default_policy = \"deny\", tokens { master = %q, agent = %[2]q } }\n",
			c.cfg.Region, consulToken)
	}
	if t := c.cfg.TLS; t != nil {
		hcl += fmt.Sprintf("verify_incoming_https = %t\nverify_incoming_rpc = true\nverify_outgoing = true\nverify_server_hostname = true\nca_file = %q\ncert_file = %q\nkey_file = %q\n",
			c.cfg.HTTPS, t.CA, t.Cert, t.Key)
	}
	return hcl
}

func gossipPort(s *Server) int { return s.ports.gossip }

func wanPort(s *Server) int { return s.ports.spare }

// joinList leaves out self, since reaching itself would end a server's attempts to join.
func joinList(self *Server, peers []*Server, port func(*Server) int) string {
	var addrs []string
	for _, p := range peers {
		if p != self {
			addrs = append(addrs, strconv.Quote(child.Loopback(port(p))))
		}
	}
	return "[" + strings.Join(addrs, ", ") + "]"
}
