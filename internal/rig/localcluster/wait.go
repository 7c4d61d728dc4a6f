package localcluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"
)

const (
	waitLimit    = 90 * time.Second
	waitStep     = 100 * time.Millisecond
	checkTimeout = 5 * time.Second
)

var errNoLeader = errors.New("no server says that it leads")

// Leader waits until a server that is up says that it leads, and returns it.
func (c *Cluster) Leader(ctx context.Context) (leader *Server, err error) {
	err = c.until(ctx, "a leader", func(ctx context.Context) (err error) {
		leader, err = c.LeaderNow(ctx)
		return err
	})
	return leader, err
}

// LeaderNow is [Cluster.Leader] without the wait: during an election it fails.
func (c *Cluster) LeaderNow(ctx context.Context) (*Server, error) {
	errs := []error{errNoLeader}
	for _, s := range c.up() {
		leader, err := c.LeaderSeenBy(ctx, s)
		if leader == s {
			return s, nil
		}
		errs = append(errs, err)
	}
	return nil, errors.Join(errs...)
}

// LeaderSeenBy returns the server that s believes is the leader, or nil if it knows of none.
func (c *Cluster) LeaderSeenBy(ctx context.Context, s *Server) (*Server, error) {
	var addr string
	if err := c.get(ctx, s, "/v1/status/leader?stale", &addr); err != nil {
		return nil, err
	}
	return c.Server(addr), nil
}

// Wait returns once there is a leader, and every server that is up follows it,
// can forward to it, has a vote and has caught up with its log. Every agent that is up is then healthy in the catalog.
func (c *Cluster) Wait(ctx context.Context) error {
	return c.until(ctx, "all servers to join", func(ctx context.Context) error {
		leader, err := c.LeaderNow(ctx)
		if err != nil {
			return err
		}
		applied, err := c.appliedIndex(ctx, leader)
		if err != nil {
			return err
		}
		for _, s := range c.up() {
			if err := c.joined(ctx, s, leader, applied); err != nil {
				return err
			}
		}
		return c.agentsJoined(ctx)
	})
}

type raftPeer struct {
	ID, Address string
	Voter       bool
}

// peers is not a stale read, so it also proves that s reaches the leader.
func (c *Cluster) peers(ctx context.Context, s *Server) ([]raftPeer, error) {
	var raft struct{ Servers []raftPeer }
	err := c.get(ctx, s, "/v1/operator/raft/configuration", &raft)
	return raft.Servers, err
}

func (c *Cluster) joined(ctx context.Context, s, leader *Server, leaderApplied uint64) error {
	if seen, err := c.LeaderSeenBy(ctx, s); seen != leader {
		return errors.Join(fmt.Errorf("%s does not follow %s", s.Name, leader.Name), err)
	}
	if applied, err := c.appliedIndex(ctx, s); applied < leaderApplied {
		return errors.Join(fmt.Errorf("%s is at index %d of %d", s.Name, applied, leaderApplied), err)
	}
	peers, err := c.peers(ctx, s)
	if !slices.ContainsFunc(peers, func(p raftPeer) bool { return p.Address == s.advertised && p.Voter }) {
		return errors.Join(fmt.Errorf("%s has no vote", s.Name), err)
	}
	return nil
}

func (c *Cluster) appliedIndex(ctx context.Context, s *Server) (uint64, error) {
	var self struct {
		Stats struct {
			Raft struct {
				Applied uint64 `json:"applied_index,string"`
			}
		}
	}
	err := c.get(ctx, s, "/v1/agent/self", &self)
	return self.Stats.Raft.Applied, err
}

// initialised checks what a first leader sets up in the background.
func (c *Cluster) initialised(ctx context.Context) error {
	regionsPath := "/v1/regions"
	if c.cfg.Product == Consul {
		regionsPath = "/v1/catalog/datacenters"
	}
	if other := c.cfg.Join; other != nil {
		for _, s := range slices.Concat(c.up(), other.up()) {
			var regions []string
			err := c.get(ctx, s, regionsPath, &regions)
			if !slices.Contains(regions, c.Region()) || !slices.Contains(regions, other.Region()) {
				return errors.Join(fmt.Errorf("%s knows only %q", s.Name, regions), err)
			}
		}
	}

	// Consul registers its servers; Nomad makes the key that encrypts variables.
	path, want := "/v1/operator/keyring/keys", 1
	if c.cfg.Product == Consul {
		path, want = "/v1/catalog/service/consul", c.cfg.Servers
	}
	var items []struct{}
	err := c.API(ctx, http.MethodGet, path, nil, &items)
	if len(items) >= want || errors.Is(err, errNotFound) { // Nomad 1.3 has no variables
		return nil
	}
	return errors.Join(fmt.Errorf("%s lists %d of %d", path, len(items), want), err)
}

// bootstrapACL returns the management token. It is c.token, if that is set.
func (c *Cluster) bootstrapACL(ctx context.Context) (string, error) {
	if _, err := c.Leader(ctx); err != nil {
		return "", err
	}
	if c.cfg.Product == Consul {
		// Each server starts in a legacy mode in which the token API fails.
		return c.token, c.until(ctx, "ACLs", func(ctx context.Context) (err error) {
			for _, s := range c.up() {
				err = errors.Join(err, c.get(ctx, s, "/v1/acl/token/self", nil))
			}
			return err
		})
	}
	var token struct{ SecretID string }
	err := c.until(ctx, "the ACL bootstrap", func(ctx context.Context) error {
		return c.API(ctx, http.MethodPost, "/v1/acl/bootstrap", map[string]string{"BootstrapSecret": c.token}, &token)
	})
	return token.SecretID, err
}

// removeDeadPeer takes one step toward removing the dead server s, and returns nil once it is out.
func (c *Cluster) removeDeadPeer(ctx context.Context, s *Server) error {
	leader, err := c.LeaderNow(ctx)
	if err != nil {
		return err
	}
	peers, err := c.peers(ctx, leader)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(peers, func(p raftPeer) bool { return p.Address == s.advertised })
	if i < 0 {
		return nil
	}
	// Gossip alone takes half a minute, and Raft alone adds back a peer that gossip thinks alive.
	leave := fmt.Sprintf("/v1/agent/force-leave?node=%s.%s", s.Name, c.cfg.Region)
	if c.cfg.Product == Consul {
		leave = "/v1/agent/force-leave/" + s.Name
	}
	return errors.Join(fmt.Errorf("%s is still a peer", s.Name),
		c.api(ctx, leader, http.MethodPut, leave, nil, nil),
		c.api(ctx, leader, http.MethodDelete, "/v1/operator/raft/peer?id="+peers[i].ID, nil, nil))
}

// until repeats check until it passes, a server crashes or time runs out.
func (c *Cluster) until(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	for {
		checkCtx, cancelCheck := context.WithTimeout(ctx, checkTimeout)
		err := check(checkCtx)
		cancelCheck()
		if err == nil {
			return nil
		}
		for _, s := range c.processes() {
			if err := s.crashed(); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w: %w", what, ctx.Err(), err)
		case <-time.After(waitStep):
		}
	}
}
