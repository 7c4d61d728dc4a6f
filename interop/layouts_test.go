package interop_test

import (
	"strconv"
	"sync"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/localcluster"
)

// A layout picks the addresses that the client is given, its own first, and the process that fails.
type layout func(t *testing.T, c *cluster) (given []*localcluster.Server, victim *localcluster.Server)

func ownFollower(t *testing.T, c *cluster) ([]*localcluster.Server, *localcluster.Server) {
	followers, leader := c.byRole(t)
	return append(followers, leader), followers[0]
}

func ownLeader(t *testing.T, c *cluster) ([]*localcluster.Server, *localcluster.Server) {
	followers, leader := c.byRole(t)
	return append([]*localcluster.Server{leader}, followers...), leader
}

func leaderBehindFollower(t *testing.T, c *cluster) ([]*localcluster.Server, *localcluster.Server) {
	followers, leader := c.byRole(t)
	return append(followers, leader), leader
}

func onlyAgent(t *testing.T, c *cluster) ([]*localcluster.Server, *localcluster.Server) {
	agent := c.addAgent(t)
	return c.Agents(), agent
}

func firstOfTwoAgents(t *testing.T, c *cluster) ([]*localcluster.Server, *localcluster.Server) {
	first := c.addAgent(t)
	return []*localcluster.Server{first, c.addAgent(t)}, first
}

func leaderBehindAgent(t *testing.T, c *cluster) ([]*localcluster.Server, *localcluster.Server) {
	_, leader := c.byRole(t)
	agent, _ := c.addAgentAvoiding(t, leader)
	return []*localcluster.Server{agent}, leader
}

func followerOfOnlyAgent(t *testing.T, c *cluster) ([]*localcluster.Server, *localcluster.Server) {
	_, leader := c.byRole(t)
	agent, follower := c.addAgentAvoiding(t, leader)
	return []*localcluster.Server{agent}, follower
}

func followerOfFirstAgent(t *testing.T, c *cluster) ([]*localcluster.Server, *localcluster.Server) {
	given, follower := followerOfOnlyAgent(t, c)
	second, _ := c.addAgentAvoiding(t, follower)
	return append(given, second), follower
}

// addAgentAvoiding adds agents, each of which picks a server at random, until one does not use avoid.
func (c *cluster) addAgentAvoiding(t *testing.T, avoid *localcluster.Server) (agent, server *localcluster.Server) {
	for {
		agent = c.addAgent(t)
		if server = c.serverOf(t, agent); server != avoid {
			return agent, server
		}
	}
}

// serverOf finds the server that an agent uses. No API names it, so this looks where stale polls add goroutines.
func (c *cluster) serverOf(t *testing.T, agent *localcluster.Server) *localcluster.Server {
	const polls, wait = 60, 2 * time.Second
	before := map[*localcluster.Server]int{}
	for _, s := range c.Servers() {
		before[s] = c.goroutines(t, s)
	}
	client := c.consul(t, agent.URL, plain)
	var polling sync.WaitGroup
	defer polling.Wait()
	for range polls {
		polling.Go(func() {
			_, _, err := client.KV().Get("missing", &consul.QueryOptions{AllowStale: true, WaitIndex: 1 << 40, WaitTime: wait})
			assert.NoError(t, err)
		})
	}
	for limit := time.Now().Add(5 * wait); time.Now().Before(limit); time.Sleep(100 * time.Millisecond) {
		for s, count := range before {
			if c.goroutines(t, s) >= count+polls/2 {
				return s
			}
		}
	}
	t.Fatalf("no server holds the polls of %s", agent.Name)
	return nil
}

func (c *cluster) goroutines(t *testing.T, s *localcluster.Server) int {
	self, err := c.consul(t, s.URL, plain).Agent().Self()
	require.NoError(t, err)
	count, err := strconv.Atoi(self["Stats"]["runtime"].(map[string]any)["goroutines"].(string))
	require.NoError(t, err)
	return count
}
