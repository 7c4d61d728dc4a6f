package nomad_test

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/nomad"
)

// serve registers an instance on a new node, and returns its ID.
func (s *site) serve(name string, port int, tags ...string) string {
	s.t.Helper()
	node, scope := s.addNode()
	instance := nomad.ServiceInstance{
		ID: uuid(), ServiceName: name, Namespace: s.name, Tags: tags, Address: "127.0.0.1", Port: port,
		Datacenter: s.name, NodeID: node.ID, JobID: "web", AllocID: uuid(),
	}
	reply, err := s.UpsertServices(s.t.Context(), nomad.ServiceUpsertRequest{Scope: scope, Instances: []nomad.ServiceInstance{instance}})
	require.NoError(s.t, err)
	assert.NotZero(s.t, reply.Index)
	return instance.ID
}

func (s *site) unserve(id string) {
	s.t.Helper()
	_, err := s.DeleteService(s.t.Context(), nomad.ServiceDeleteRequest{ID: id})
	require.NoError(s.t, err)
}

func TestServicesMatchTheHTTPAPI(t *testing.T) {
	s := sharedSite(t)
	var id string
	follows(t, func(ctx context.Context) nomad.Updates[nomad.ServiceListReply] {
		return s.WatchServiceNames(ctx, nomad.ServiceListRequest{})
	}, func() { id = s.serve("web", 80, "public") }, func(r *nomad.ServiceListReply) bool { return len(r.Namespaces) == 1 })
	s.serve("web", 81, "public")

	names := replyAsHTTP(s, "/v1/services", s.ServiceNames, nomad.ServiceListRequest{},
		func(r *nomad.ServiceListReply) []nomad.NamespaceServices { return r.Namespaces })
	assert.Equal(t, []nomad.NamespaceServices{{Namespace: s.name, Services: []nomad.ServiceStub{{ServiceName: "web", Tags: []string{"public"}}}}}, names)

	instances := func(r *nomad.ServiceReply) []nomad.ServiceInstance { return r.Instances }
	all := replyAsHTTP(s, "/v1/service/web", s.Service, nomad.ServiceRequest{ServiceName: "web"}, instances)
	require.Len(t, all, 2)
	assert.Len(t, replyAsHTTP(s, "/v1/service/web?filter=Port==81", s.Service, nomad.ServiceRequest{ServiceName: "web", Filter: "Port==81"}, instances), 1)
	page, err := s.Service(t.Context(), nomad.ServiceRequest{ServiceName: "web", PerPage: 1})
	require.NoError(t, err)
	rest, err := s.Service(t.Context(), nomad.ServiceRequest{ServiceName: "web", PerPage: 1, NextToken: page.NextToken})
	require.NoError(t, err)
	assert.Equal(t, all, append(page.Instances, rest.Instances...))

	follows(t, func(ctx context.Context) nomad.Updates[nomad.ServiceReply] {
		return s.WatchService(ctx, nomad.ServiceRequest{ServiceName: "web"})
	}, func() { s.unserve(id) }, func(r *nomad.ServiceReply) bool { return len(r.Instances) == 1 })
	assert.Equal(t, 81, overHTTP[[]nomad.ServiceInstance](t, s, "/v1/service/web")[0].Port)
}

func TestWatchServicesOnARealServer(t *testing.T) {
	s, other := sharedSite(t), sharedSite(t)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	tag := uuid()
	selector := nomad.ServiceSelector{Scope: nomad.Scope{Namespace: nomad.AllNamespaces}, Tags: []string{tag}, AllowStale: true}
	pull, stop := iter.Pull2(nomad.WatchServices(ctx, s.Client, selector))
	defer stop()
	next := func() []nomad.Service {
		snapshot, err, ok := pull()
		require.True(t, ok)
		require.NoError(t, err)
		return snapshot.Services
	}
	assert.Empty(t, next())

	id := s.serve("web", 80, tag)
	web := nomad.Service{Namespace: s.name, Name: "web", Instances: overHTTP[[]nomad.ServiceInstance](t, s, "/v1/service/web")}
	assert.Equal(t, []nomad.Service{web}, next())

	s.serve("web", 81, "another")
	other.serve("db", 5432, tag)
	db := nomad.Service{Namespace: other.name, Name: "db", Instances: overHTTP[[]nomad.ServiceInstance](t, other, "/v1/service/db")}
	assert.ElementsMatch(t, []nomad.Service{web, db}, next())

	s.unserve(id)
	assert.Equal(t, []nomad.Service{db}, next())
}
