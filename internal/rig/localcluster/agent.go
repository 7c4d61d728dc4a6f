package localcluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/punctual/punctual/internal/rig/child"
)

// AddAgent starts a Consul client agent, and waits until it has joined. extra is HCL for it alone.
// The agent is not one of [Cluster.Servers].
func (c *Cluster) AddAgent(ctx context.Context, extra string) (*Server, error) {
	if c.cfg.Product != Consul {
		return nil, errors.New("localcluster: only Consul has agents here, since Nomad's client probes cloud metadata addresses")
	}
	agent, err := c.startAgent(extra)
	if err != nil {
		return nil, err
	}
	return agent, c.until(ctx, agent.Name+" to join", func(ctx context.Context) error { return c.agentJoined(ctx, agent) })
}

func (c *Cluster) startAgent(extra string) (agent *Server, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	agent = &Server{Name: fmt.Sprintf("agent-%d", len(c.agents)+1)}
	for _, port := range []*int{&agent.ports.http, &agent.ports.gossip} {
		if *port, err = c.ports.Take(); err != nil {
			return nil, err
		}
	}
	agent.HTTP, agent.Gossip = child.Loopback(agent.ports.http), child.Loopback(agent.ports.gossip)
	agent.URL = c.cfg.url(agent.HTTP)
	if err := c.configure(agent, c.servers, extra); err != nil {
		return nil, err
	}
	c.agents = append(c.agents, agent)
	return agent, agent.Restart()
}

// startAgentProcess returns once the agent listens or has ended. With ACLs, Consul 1.7's
// agent now and then crashes in a race of its own as it starts, and is then started again.
func startAgentProcess(command child.Command, addr string) (process *child.Process, err error) {
	const tries = 5
	for range tries {
		if process, err = child.Start(command); err != nil {
			return nil, err
		}
		for limit := time.Now().Add(waitLimit); process.Status() == "" && time.Now().Before(limit); time.Sleep(waitStep / 10) {
			if conn, err := net.DialTimeout("tcp", addr, checkTimeout); err == nil {
				return process, conn.Close()
			}
		}
		if process.Status() == "" || !strings.Contains(child.LogTail(command.Log), "monitorACLMode") {
			break
		}
	}
	return process, nil // Cluster.until reports how it ended
}

// Agents returns all client agents, up or not, in the order they were added.
func (c *Cluster) Agents() []*Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.agents)
}

func (s *Server) isAgent() bool { return s.RPC == "" }

func (c *Cluster) agentsJoined(ctx context.Context) (err error) {
	for _, agent := range c.Agents() {
		if agent.Up() {
			err = errors.Join(err, c.agentJoined(ctx, agent))
		}
	}
	return err
}

// agentJoined asks the agent itself, which proves that it reaches the leader. A session needs the check that it looks for.
func (c *Cluster) agentJoined(ctx context.Context, agent *Server) error {
	type check struct{ CheckID, Status string }
	var checks []check
	err := c.get(ctx, agent, "/v1/health/node/"+agent.Name, &checks)
	if !slices.Contains(checks, check{"serfHealth", "passing"}) {
		return errors.Join(fmt.Errorf("%s is not healthy", agent.Name), err)
	}
	return nil
}
