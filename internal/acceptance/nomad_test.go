package acceptance

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // these tests mostly wait, so the default of one to a core is too few
	goleak.VerifyTestMain(m)
}

// Each fault strikes later into the wait than lateBy, so a retry that restarted the wait would fail.
const (
	lateBy     = 2 * time.Second
	faultAfter = 3 * time.Second
)

var scope = nomad.Scope{Region: "global", Namespace: nomad.DefaultNamespace}

// TestThreeNomadServers runs its cases in turn on one cluster, healed between them.
func TestThreeNomadServers(t *testing.T) {
	t.Parallel()
	cluster := localcluster.ForTest(t, localcluster.Config{Servers: 3})
	run := func(name string, test func(t *testing.T, leader, follower *localcluster.Server)) {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, cluster.Wait(t.Context()))
			leader, err := cluster.Leader(t.Context())
			require.NoError(t, err)
			followers := slices.DeleteFunc(cluster.Servers(), func(s *localcluster.Server) bool { return s == leader })
			test(t, leader, followers[0])
		})
	}

	// The job table is still empty here, so its index never moves by itself.
	run("returns at its deadline", func(t *testing.T, _, follower *localcluster.Server) {
		p := park(t, cluster, follower, 2*time.Second)

		p.assertUnchangedAtDeadline(t)
		assert.Empty(t, p.failedOn)
	})

	run("keeps its deadline when its follower is killed", func(t *testing.T, _, follower *localcluster.Server) {
		p := park(t, cluster, follower, faultAfter+2*time.Second)
		time.Sleep(faultAfter)

		follower.Kill()
		defer func() { assert.NoError(t, follower.Restart()) }()

		p.assertUnchangedAtDeadline(t)
		assert.Contains(t, p.failedOn, follower.RPC)
	})

	run("keeps its deadline when the leader is killed", func(t *testing.T, leader, follower *localcluster.Server) {
		const election = 9 * time.Second
		direct := park(t, cluster, leader, faultAfter+election)
		forwarded := park(t, cluster, follower, faultAfter+election)
		time.Sleep(faultAfter)

		leader.Kill()
		defer func() { assert.NoError(t, leader.Restart()) }()

		direct.assertUnchangedAtDeadline(t)
		forwarded.assertUnchangedAtDeadline(t)
		assert.Contains(t, direct.failedOn, leader.RPC)
		assert.Contains(t, forwarded.failedOn, follower.RPC)
	})

	run("wakes on a change", func(t *testing.T, leader, follower *localcluster.Server) {
		p := park(t, cluster, follower, time.Minute)
		time.Sleep(500 * time.Millisecond)

		id, acked := registerJob(t, leader)

		p.assertSaw(t, id, acked.Add(lateBy))
	})

	run("hears a new leader while the old one is frozen", func(t *testing.T, leader, follower *localcluster.Server) {
		direct := park(t, cluster, leader, time.Minute)
		forwarded := park(t, cluster, follower, time.Minute)
		time.Sleep(500 * time.Millisecond)

		require.NoError(t, leader.Freeze())
		defer func() { assert.NoError(t, leader.Thaw()) }()
		successor, err := cluster.Leader(t.Context())
		require.NoError(t, err)
		id, acked := registerJob(t, successor)

		// Left to itself, a follower gives up on a frozen leader after half a minute.
		direct.assertSaw(t, id, acked.Add(5*time.Second))
		forwarded.assertSaw(t, id, acked.Add(5*time.Second))
	})
}

// A parkedPoll is a Job.List in flight. Its other fields may be read once done is closed.
type parkedPoll struct {
	done          chan struct{}
	index         uint64
	deadline, end time.Time
	reply         *nomad.JobListReply
	err           error
	failedOn      []string // the server of each attempt that failed
}

// park starts a poll on the given server, from a client that knows the others too.
func park(t *testing.T, cluster *localcluster.Cluster, on *localcluster.Server, wait time.Duration) *parkedPoll {
	var (
		mu       sync.Mutex
		failedOn []string
	)
	c := newClient(t, client.Config{Servers: []string{on.RPC}, Hooks: client.Hooks{
		Attempt: func(e client.AttemptEvent) {
			mu.Lock()
			defer mu.Unlock()
			if e.Err != nil && e.Wait > 0 {
				failedOn = append(failedOn, e.Server)
			}
		},
	}})
	p := &parkedPoll{done: make(chan struct{}), index: settledIndex(t, c)}
	require.NoError(t, c.SetServers(cluster.Addrs()))

	p.deadline = time.Now().Add(wait)
	go func() {
		defer close(p.done)
		req := nomad.ListRequest{Scope: scope, Options: query.Options{MinQueryIndex: p.index, MaxQueryTime: wait}}
		p.reply, p.err = client.Call(t.Context(), c, nomad.JobList, req)
		p.end = time.Now()
		mu.Lock()
		defer mu.Unlock()
		p.failedOn = slices.Clone(failedOn)
	}()
	t.Cleanup(func() { <-p.done })
	return p
}

func (p *parkedPoll) assertUnchangedAtDeadline(t *testing.T) {
	t.Helper()
	<-p.done
	require.NoError(t, p.err)
	assert.Equal(t, p.index, p.reply.Index)
	assert.WithinRange(t, p.end, p.deadline, p.deadline.Add(lateBy))
}

func (p *parkedPoll) assertSaw(t *testing.T, jobID string, by time.Time) {
	t.Helper()
	select {
	case <-p.done:
	case <-time.After(max(time.Until(by), time.Millisecond)):
		require.FailNow(t, "the poll slept through the change")
	}
	require.NoError(t, p.err)
	assert.Greater(t, p.reply.Index, p.index)
	assert.True(t, slices.ContainsFunc(p.reply.Jobs, func(j nomad.JobStub) bool { return j.ID == jobID }), "no job %s", jobID)
}

// settledIndex waits until the scheduler has stopped updating the jobs' summaries.
func settledIndex(t *testing.T, c *client.Client) uint64 {
	for req := (nomad.ListRequest{Scope: scope, Options: query.Options{MaxQueryTime: 300 * time.Millisecond}}); ; {
		reply, err := client.Call(t.Context(), c, nomad.JobList, req)
		require.NoError(t, err)
		if reply.Index == req.MinQueryIndex || len(reply.Jobs) == 0 {
			return reply.Index
		}
		req.MinQueryIndex = reply.Index
	}
}

func registerJob(t *testing.T, on *localcluster.Server) (id string, acked time.Time) {
	id = fmt.Sprint("job-", time.Now().UnixNano())
	task := nomad.Task{Name: "task", Driver: "exec", LogConfig: nomad.LogConfig{MaxFiles: 1, MaxFileSizeMB: 1}}
	job := nomad.Job{
		ID: id, Name: id, Region: scope.Region, Namespace: scope.Namespace, Type: "service", Priority: 50,
		Datacenters: []string{"dc1"}, TaskGroups: []nomad.TaskGroup{{Name: "group", Count: 1, Tasks: []nomad.Task{task}}},
	}
	c := newClient(t, client.Config{Servers: []string{on.RPC}})
	_, err := client.Call(t.Context(), c, nomad.JobRegister, nomad.JobRegisterRequest{Scope: scope, Job: job})
	require.NoError(t, err)
	return id, time.Now()
}

func newClient(t *testing.T, cfg client.Config) *client.Client {
	c, err := client.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c
}
