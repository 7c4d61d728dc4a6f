package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
)

// maxServers bounds the addresses taken from one name, or from a list of peers.
const maxServers = 256

// lookUpNames refreshes the addresses of every name. A slow resolver holds the pass
// up only if there is nothing else to dial, and a name that fails keeps its last addresses.
func (s *search) lookUpNames() {
	var names []address
	s.whileWanted(func(p *pool) { names = p.servers.names() })
	if len(names) == 0 {
		return
	}
	for _, name := range names {
		s.start(name.String(), func() (*session, error) { return nil, s.pool.lookUp(name) })
	}
	pending := func(name address) bool { return s.pending[name.String()] }
	s.collect(headStart, nil, func() bool { return !slices.ContainsFunc(names, pending) })
	s.collect(s.pool.config.DialTimeout, nil, func() (found bool) {
		s.whileWanted(func(p *pool) { found = len(p.servers.targets()) > 0 })
		return found || !slices.ContainsFunc(names, pending)
	})
}

// lookUp outlives its search, so that a slow answer still serves the next one.
func (p *pool) lookUp(name address) error {
	// Resolvers try their second server after 5 s.
	ctx, cancel := context.WithTimeout(p.ctx, max(p.config.DialTimeout, p.config.Timeout))
	defer cancel()
	hosts, err := p.config.Resolve(ctx, name.host)
	if err == nil && len(hosts) == 0 {
		err = errors.New("it has no address")
	}
	if err != nil {
		return fmt.Errorf("cannot resolve the name: %s", err.Error()) // a timeout must not pass for the caller's
	}
	addrs := make([]string, min(len(hosts), maxServers))
	for i := range addrs {
		addrs[i] = net.JoinHostPort(hosts[i], name.port)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.Contains(p.servers.names(), name) {
		p.servers.resolved[name] = addrs
	}
	return nil
}
