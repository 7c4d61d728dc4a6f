package interop_test

import (
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/localcluster"
)

// An incident is a fault and its repair.
type incident struct {
	name    string
	servers map[localcluster.Product]int // 1 by default
	wipes   bool
	// happen calls publish as soon as the cluster can take a write, and returns when the cluster is well again.
	happen func(t *testing.T, s *scenario, publish func())
}

// quickRestart is long enough for every client to meet a refused connection, and too short for gossip to notice.
const quickRestart = time.Second

var (
	noFault = incident{name: "no fault", happen: func(_ *testing.T, _ *scenario, publish func()) { publish() }}

	agentRestart = incident{
		name:    "agent restart",
		servers: map[localcluster.Product]int{localcluster.Nomad: 3},
		happen: func(t *testing.T, s *scenario, publish func()) {
			s.own.Kill()
			publish()
			time.Sleep(quickRestart)
			s.repair(t, s.own.Restart)
		},
	}

	agentOutage = incident{
		name: "agent outage",
		happen: func(t *testing.T, s *scenario, publish func()) {
			s.own.Kill()
			publish()
			s.outlastSessions(t)
			s.repair(t, s.own.Restart)
		},
	}

	freeze = incident{
		name:    "freeze",
		servers: map[localcluster.Product]int{localcluster.Nomad: 3},
		happen: func(t *testing.T, s *scenario, publish func()) {
			require.NoError(t, s.own.Freeze())
			publish()
			s.outlastSessions(t)
			s.repair(t, s.own.Thaw)
		},
	}

	election = incident{
		name:    "election",
		servers: map[localcluster.Product]int{localcluster.Nomad: 3, localcluster.Consul: 3},
		happen: func(t *testing.T, s *scenario, publish func()) {
			_, leader := s.byRole(t)
			leader.Kill()
			publish()
			s.repair(t, leader.Restart)
		},
	}

	rebuild = incident{
		name:  "rebuild",
		wipes: true,
		happen: func(t *testing.T, s *scenario, publish func()) {
			s.spare.Kill()
			time.Sleep(quickRestart)
			require.NoError(t, s.Rebuild(t.Context()))
			publish()
		},
	}
)

func (s *scenario) repair(t *testing.T, start func() error) {
	require.NoError(t, start())
	require.NoError(t, s.Wait(t.Context()))
}

// outlastSessions returns 2 s after Consul has given up on the programs' agent, which ends its sessions. On Nomad it takes about as long.
func (s *scenario) outlastSessions(t *testing.T) {
	if s.product == localcluster.Nomad {
		time.Sleep(8 * time.Second)
		return
	}
	health := s.consul(t, s.spare.URL, plain).Health()
	require.Eventually(t, func() bool {
		checks, _, err := health.Node(s.own.Name, nil)
		return err == nil && checks.AggregatedStatus() == consul.HealthCritical
	}, time.Minute, 200*time.Millisecond)
	time.Sleep(2 * time.Second)
}
