package consul_test

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/rpc"
)

// shared is one real server with ACLs, started by the first test that needs it.
var shared struct {
	once    sync.Once
	cluster *localcluster.Cluster
	err     error
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(thenStopShared{m}) }

type thenStopShared struct{ *testing.M }

func (m thenStopShared) Run() int {
	defer func() {
		if shared.cluster != nil {
			shared.cluster.Close()
		}
	}()
	return m.M.Run()
}

// site is a real cluster, and a client that may do anything there.
type site struct {
	*consul.Client
	t       *testing.T
	cluster *localcluster.Cluster
}

func sharedSite(t *testing.T) *site {
	binary := localcluster.Binary(t, localcluster.Consul)
	shared.once.Do(func() {
		shared.cluster, shared.err = localcluster.Start(t.Context(),
			localcluster.Config{Product: localcluster.Consul, Binary: binary, Region: "west", ACL: true})
	})
	require.NoError(t, shared.err)
	s := &site{t: t, cluster: shared.cluster}
	s.Client = s.clientWith(s.cluster.Token())
	return s
}

// clientWith names no datacenter, so every test also checks that it is learned.
func (s *site) clientWith(token string) *consul.Client {
	return connect(s.t, consul.Config{Client: client.Config{Servers: s.cluster.Addrs()}, Token: credentials.Token(token)})
}

func connect(t *testing.T, cfg consul.Config) *consul.Client {
	c, err := consul.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c
}

func (s *site) put(path string, in, out any) {
	s.t.Helper()
	require.NoError(s.t, s.cluster.API(s.t.Context(), http.MethodPut, path, in, out))
}

func overHTTP[T any](s *site, path string) (out T) {
	s.t.Helper()
	require.NoError(s.t, s.cluster.API(s.t.Context(), http.MethodGet, path, nil, &out))
	return out
}

// register adds an instance with one check, on a node of its own.
func (s *site) register(service, node, address, status string, tags ...string) {
	s.t.Helper()
	s.put("/v1/catalog/register", map[string]any{
		"Node": node, "Address": "192.0.2.1", "NodeMeta": map[string]string{"of": service, "name": node},
		"TaggedAddresses": map[string]string{"wan": "192.0.2.2"},
		"Service": map[string]any{
			"ID": service + "-1", "Service": service, "Address": address, "Port": 80, "Tags": tags, "Meta": map[string]string{"v": "1"},
		},
		"Check": map[string]any{"CheckID": "up", "Name": "is up", "Status": status, "Output": "200", "ServiceID": service + "-1"},
	}, nil)
}

// newToken returns a token that has only the given policy, and a way to revoke it.
func (s *site) newToken(rules string) (secret string, revoke func()) {
	s.t.Helper()
	var policy struct{ ID string }
	s.put("/v1/acl/policy", map[string]string{"Name": unique(), "Rules": rules}, &policy)
	var token struct{ AccessorID, SecretID string }
	s.put("/v1/acl/token", map[string]any{"Policies": []any{policy}}, &token)
	return token.SecretID, func() {
		require.NoError(s.t, s.cluster.API(s.t.Context(), http.MethodDelete, "/v1/acl/token/"+token.AccessorID, nil, nil))
	}
}

// unique returns a name that no other test, or run of this test, uses on the shared server.
func unique() string { return strings.ToLower(rand.Text()) }

// pull starts a watch. The function that it returns waits for a wanted reply.
func pull[Reply any](t *testing.T, watch func(context.Context) consul.Updates[Reply]) (await func(wanted func(*Reply) bool) *Reply) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	next, stop := iter.Pull2(watch(ctx))
	t.Cleanup(func() { cancel(); stop() })
	return func(wanted func(*Reply) bool) *Reply {
		t.Helper()
		for {
			update, err, ok := next()
			require.True(t, ok, "the watch missed the change")
			if errors.Is(err, rpc.ErrUnavailable) {
				continue // a server that is slow to restart
			}
			require.NoError(t, err)
			if wanted(update.Reply) {
				return update.Reply
			}
		}
	}
}

func holds(value string) func(*consul.KeyReply) bool {
	return func(r *consul.KeyReply) bool { return r.Entry() != nil && string(r.Entry().Value) == value }
}

func watchKey(t *testing.T, c *consul.Client, key string) (await func(func(*consul.KeyReply) bool) *consul.KeyReply) {
	return pull(t, func(ctx context.Context) consul.Updates[consul.KeyReply] {
		return c.WatchKey(ctx, consul.KeyRequest{Key: key})
	})
}
