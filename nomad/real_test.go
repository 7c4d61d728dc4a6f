package nomad_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
)

// shared is one real server with ACLs, started by the first test that needs it.
var shared struct {
	once    sync.Once
	cluster *localcluster.Cluster
	err     error
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(sharing{m}) }

// sharing stops the shared server between the tests and the search for leaks.
type sharing struct{ *testing.M }

func (m sharing) Run() int {
	code := m.M.Run()
	if shared.cluster != nil {
		shared.cluster.Close()
	}
	return code
}

// site is a test's own namespace and datacenter on a real cluster.
type site struct {
	*nomad.Client
	t       *testing.T
	cluster *localcluster.Cluster
	name    string
}

func sharedSite(t *testing.T) *site {
	binary := localcluster.Binary(t, localcluster.Nomad)
	shared.once.Do(func() {
		shared.cluster, shared.err = localcluster.Start(t.Context(), localcluster.Config{Binary: binary, Region: "west", ACL: true})
	})
	require.NoError(t, shared.err)
	return newSite(t, shared.cluster)
}

func newSite(t *testing.T, cluster *localcluster.Cluster) *site {
	s := &site{t: t, cluster: cluster, name: "ns-" + uuid()[:8]}
	s.put("/v1/namespace/"+s.name, map[string]string{"Name": s.name}, nil)
	s.Client = s.clientWith(cluster.Token())
	return s
}

// clientWith names no region, so every test also checks that it is learned.
func (s *site) clientWith(token string) *nomad.Client {
	return connect(s.t, nomad.Config{
		Client:    client.Config{Servers: s.cluster.Addrs()},
		Namespace: s.name,
		Token:     credentials.Token(token),
	})
}

func connect(t *testing.T, cfg nomad.Config) *nomad.Client {
	c, err := nomad.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c
}

func (s *site) put(path string, in, out any) {
	s.t.Helper()
	require.NoError(s.t, s.cluster.API(s.t.Context(), http.MethodPut, path, in, out))
}

// overHTTP returns what the HTTP API says of path, in the site's namespace.
func overHTTP[T any](t require.TestingT, s *site, path string) (out T) {
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	require.NoError(t, s.cluster.API(s.t.Context(), http.MethodGet, path+separator+"namespace="+s.name, nil, &out))
	switch out := any(out).(type) {
	case *nomad.Job:
		nomad.Unmark(out)
	case nomad.Allocation:
		nomad.Unmark(out.Job)
	case *nomad.Allocation:
		nomad.Unmark(out.Job)
	}
	return out
}

// sameAsHTTP returns what read gives, once the HTTP API says the same. The
// scheduler may change an object between the two reads.
func sameAsHTTP[T any](s *site, path string, read func() (T, error)) (got T) {
	s.t.Helper()
	eventually(s.t, func(t *assert.CollectT) {
		var err error
		got, err = read()
		require.NoError(t, err)
		assert.Equal(t, overHTTP[T](t, s, path), got)
	})
	return got
}

// replyAsHTTP is sameAsHTTP for the part of a method's reply that HTTP gives.
func replyAsHTTP[Req, Reply, T any](s *site, path string, method func(context.Context, Req) (*Reply, error), req Req, part func(*Reply) T) T {
	s.t.Helper()
	return sameAsHTTP(s, path, func() (got T, err error) {
		reply, err := method(s.t.Context(), req)
		if err != nil {
			return got, err
		}
		return part(reply), nil
	})
}

// declared drops the part of job that JSON from the HTTP API does not fill.
func declared(job *nomad.Job) *nomad.Job {
	job.Unknown = nil
	return job
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, 20*time.Second, 50*time.Millisecond)
}

func (s *site) job(id string, count int) nomad.Job {
	return nomad.Job{
		ID: id, Name: id, Type: "service", Priority: 50, Datacenters: []string{s.name}, Meta: map[string]string{"of": "job"},
		TaskGroups: []nomad.TaskGroup{{Name: "g", Count: count, Tasks: []nomad.Task{{
			Name: "t", Driver: "exec", LogConfig: nomad.LogConfig{MaxFiles: 1, MaxFileSizeMB: 1},
		}}}},
	}
}

func (s *site) register(job nomad.Job) *nomad.JobWriteReply {
	s.t.Helper()
	reply, err := s.RegisterJob(s.t.Context(), nomad.JobRegisterRequest{Job: job})
	require.NoError(s.t, err)
	return reply
}

// addNode registers a node, and returns it with the scope of its own calls.
func (s *site) addNode() (nomad.Node, nomad.Scope) {
	s.t.Helper()
	node := nomad.Node{
		ID: uuid(), SecretID: credentials.Secret(uuid()), Name: "n", Datacenter: s.name, NodeClass: "small", Status: "ready",
		HTTPAddr: "127.0.0.1:1", Attributes: map[string]string{"driver.exec": "1", "nomad.version": "1.6.3"}, Meta: map[string]string{"rack": "r1"},
		NodeResources: nomad.NodeResources{
			CPU: nomad.NodeCPU{Shares: 100_000}, Memory: nomad.NodeMemory{MemoryMB: 100_000}, Disk: nomad.NodeDisk{DiskMB: 1_000_000},
			Networks: []nomad.NodeNetwork{{Mode: "host", Device: "lo", IP: "127.0.0.1"}},
		},
	}
	_, err := s.RegisterNode(s.t.Context(), nomad.NodeRegisterRequest{Node: node})
	require.NoError(s.t, err)
	return node, nomad.Scope{AuthToken: node.SecretID}
}

// place registers job and waits for its allocations.
func (s *site) place(job nomad.Job) (allocs []nomad.Allocation) {
	s.t.Helper()
	s.register(job)
	eventually(s.t, func(t *assert.CollectT) {
		allocs = overHTTP[[]nomad.Allocation](t, s, "/v1/job/"+job.ID+"/allocations")
		assert.Len(t, allocs, job.TaskGroups[0].Count)
	})
	return allocs
}

// tokenFor returns a client whose token has only the given policy.
func (s *site) tokenFor(rules string) *nomad.Client {
	name := "p-" + uuid()[:8]
	s.put("/v1/acl/policy/"+name, map[string]string{"Name": name, "Rules": rules}, nil)
	var token struct{ SecretID string }
	s.put("/v1/acl/token", map[string]any{"Type": "client", "Policies": []string{name}}, &token)
	return s.clientWith(token.SecretID)
}

func (s *site) hasVariables() bool {
	members := overHTTP[struct {
		Members []struct{ Tags map[string]string }
	}](s.t, s, "/v1/agent/members")
	return !strings.HasPrefix(members.Members[0].Tags["build"], "1.3.")
}

// follows checks that watch yields the present state, which is not yet the
// wanted one, and then that state once change has run.
func follows[Reply any](t *testing.T, watch func(context.Context) nomad.Updates[Reply], change func(), wanted func(*Reply) bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	changed := false
	for update, err := range watch(ctx) {
		require.NoError(t, err)
		require.NotZero(t, any(update.Reply).(query.Reply).QueryMeta().Index)
		switch {
		case !changed:
			require.False(t, wanted(update.Reply), "the state before the change")
			change()
			changed = true
		case wanted(update.Reply):
			return
		}
	}
	require.Fail(t, "the watch missed the change")
}

func uuid() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
