package client

import (
	"errors"
	"time"

	"github.com/punctual/punctual/rpc"
)

// discoverEvery is how often a connection in use asks for the peers. It also asks
// when it is new, and when the leader changes.
const discoverEvery = 15 * time.Second

func (s *session) discoveryDue() bool {
	return s.pool.config.Discover && !time.Now().Before(s.discoverAt)
}

// discover learns the cluster's servers. A server that has yet to join has no
// peers, and is asked again at the next check.
func (s *session) discover() {
	p := s.pool
	peers, err := ask[[]string](p.ctx, s, "Status.Peers", "")
	if len(peers) > 0 || errors.As(err, new(*rpc.ServerError)) {
		s.discoverAt = time.Now().Add(discoverEvery)
	}
	if err != nil || len(peers) == 0 {
		return
	}
	var addrs []address
	for _, peer := range peers[:min(len(peers), maxServers)] {
		if addr, err := parseAddress(peer, p.spec); err == nil {
			addrs = append(addrs, addr)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current.Load() == s {
		p.servers.discovered = addrs
	}
}
