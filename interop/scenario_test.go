package interop_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/localcluster"
)

// The versions of the data that jobs watch. The second is published during the fault, and the last when all has settled.
const (
	firstVersion = iota + 1
	faultVersion
	lastVersion
)

// catchUp is how long a job has, in a well cluster, to see a change or to hear of a loss.
const catchUp = 15 * time.Second

// A scenario is one cluster and one fault, which all jobs and ways meet together.
type scenario struct {
	*cluster
	incident incident
	own      *localcluster.Server // which programs name: a Consul client agent, or a Nomad server
	spare    *localcluster.Server // a server that only a rebuild stops

	struck  chan struct{} // closed just before the fault
	settled chan struct{} // closed catchUp after its end
}

func newScenario(t *testing.T, config localcluster.Config, i incident) *scenario {
	config.Servers = i.servers[config.Product]
	s := &scenario{cluster: startCluster(t, config), incident: i, struck: make(chan struct{}), settled: make(chan struct{})}
	followers, leader := s.byRole(t)
	servers := append(followers, leader) //nolint:gocritic // followers is not used again
	s.own, s.spare = servers[0], servers[len(servers)/2]
	if s.product == localcluster.Consul {
		// As is usual, the agent has a default token and the servers have none.
		var err error
		s.own, err = s.AddAgent(t.Context(), fmt.Sprintf("acl { tokens { default = %q } }", s.Token()))
		require.NoError(t, err)
	}
	return s
}

// worker is one job's run in one way.
type worker struct {
	*scenario
	route
	ctx   context.Context // ends catchUp after the last version is published
	key   string          // is the worker's own
	ready func()
}

// run returns each job's verdict in each way. The jobs of one way share a transport or a proxy, as those of one program would.
func (s *scenario) run(t *testing.T, jobs []job, ways []way) [][]verdict {
	if s.incident.wipes {
		s.raiseIndex(t)
	}
	s.publish(t, firstVersion)
	others := slices.DeleteFunc(s.Servers(), func(server *localcluster.Server) bool { return server == s.own })
	routes := s.routes(t, append(urls(s.own), urls(others...)...)...)

	var starting, running sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer running.Wait()
	defer stop()
	verdicts := make([][]verdict, len(jobs))
	for i, job := range jobs {
		verdicts[i] = make([]verdict, len(ways))
		for j, w := range ways {
			starting.Add(1)
			ready := sync.OnceFunc(starting.Done)
			work := job.prepare(t, &worker{s, routes[w], ctx, fmt.Sprintf("job-%d/%s", i, w), ready})
			running.Go(func() {
				defer ready()
				verdicts[i][j] = work()
			})
		}
	}
	tooSlow := time.AfterFunc(time.Minute, stop)
	starting.Wait()
	if !tooSlow.Stop() {
		running.Wait()
		t.Fatalf("a job did not start in a minute: %v", verdicts)
	}
	time.Sleep(time.Second) // for polls to park

	close(s.struck)
	start := time.Now()
	s.incident.happen(t, s, func() { s.publish(t, faultVersion) })
	t.Logf("the fault lasted %s", seconds(time.Since(start)))
	time.Sleep(catchUp)
	close(s.settled)
	s.publish(t, lastVersion)
	defer time.AfterFunc(catchUp, stop).Stop()
	running.Wait()
	return verdicts
}

func (c *cluster) publish(t *testing.T, version int) {
	t.Helper()
	c.onLeader(t, func(ctx context.Context, address string) error {
		if c.product == localcluster.Nomad {
			return publishToNomad(ctx, c.nomad(t, address, plain), version)
		}
		return c.publishToConsul(ctx, c.consul(t, address, plain), version)
	})
}

// raiseIndex takes the index beyond any that a rebuilt cluster reaches before the scenario settles.
func (s *scenario) raiseIndex(t *testing.T) {
	const writers, each = 10, 40
	store, p := s.store(t, s.spare.URL, plain), newPollers(t)
	for writer := range writers {
		written := 0
		p.start(func() (bool, error) {
			written++
			return written >= each, store.put(p.ctx, fmt.Sprint("filler-", writer), strings.Repeat("x", written))
		})
	}
	p.running.Wait()
}

// wiped reports whether the cluster may have lost its data by now.
func (s *scenario) wiped() bool { return s.incident.wipes && isClosed(s.struck) }

// pause reports whether the job may go on after d.
func (w *worker) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-w.ctx.Done():
		return false
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
