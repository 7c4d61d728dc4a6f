package route

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
)

// lookUpNames refreshes the addresses of every name. A slow resolver holds the pass
// up only if there is nothing else to dial, and a name that fails keeps its last addresses.
func (s *search) lookUpNames() {
	servers := s.router.servers
	names := servers.names()
	if len(names) == 0 {
		return
	}
	for _, name := range names {
		s.start(name.String(), func() (*Session, error) { return nil, s.router.lookUp(name) })
	}
	answered := func() bool {
		return !slices.ContainsFunc(names, func(name Address) bool { return s.pending[name.String()] })
	}
	s.collect(HeadStart, nil, answered)
	s.collect(s.router.config.DialTimeout, nil, func() bool { return answered() || len(servers.targets()) > 0 })
}

// lookUp outlives its search, so that a slow answer still serves the next one.
func (r *Router) lookUp(name Address) error {
	// Resolvers try their second server after 5 s.
	ctx, cancel := context.WithTimeout(r.ctx, max(r.config.DialTimeout, r.config.Timeout))
	defer cancel()
	hosts, err := r.config.Resolve(ctx, name.Host)
	if err == nil && len(hosts) == 0 {
		err = errors.New("it has no address")
	}
	if err != nil {
		return fmt.Errorf("cannot resolve the name: %s", err.Error()) // a timeout must not pass for the caller's
	}
	addrs := make([]string, min(len(hosts), MaxServers))
	for i := range addrs {
		addrs[i] = net.JoinHostPort(hosts[i], name.Port)
	}
	r.servers.setResolved(name, addrs)
	return nil
}
