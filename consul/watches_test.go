package consul_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/internal/rig/watchtest"
	"github.com/punctual/punctual/query"
)

func TestEveryWatchAgreesWithAPlainRead(t *testing.T) {
	s, ctx, web := sharedSite(t), t.Context(), unique()
	w, ours := watchtest.New(t), map[string]string{"of": web}
	watchtest.Compare(w, "Key", s.Key, s.WatchKey, consul.KeyRequest{Key: web + "/app/a"})
	watchtest.Compare(w, "Keys", s.Keys, s.WatchKeys, consul.KeyListRequest{Prefix: web + "/app/"})
	watchtest.Compare(w, "Nodes", s.Nodes, s.WatchNodes, consul.NodeListRequest{NodeMeta: ours})
	watchtest.Compare(w, "ServiceNames", s.ServiceNames, s.WatchServiceNames, consul.ServiceListRequest{})
	watchtest.Compare(w, "ServiceNames, filtered", s.ServiceNames, s.WatchServiceNames, consul.ServiceListRequest{NodeMeta: ours})
	for suffix, req := range map[string]consul.ServiceRequest{"": {ServiceName: web}, ", by tag": {ServiceName: web, Tags: []string{"x"}}} {
		watchtest.Compare(w, "Service"+suffix, s.Service, s.WatchService, req)
		watchtest.Compare(w, "Health"+suffix, s.Health, s.WatchHealth, req)
	}
	w.CoverAll(s.Client)
	w.Agree("the start")

	set := func(key, value string) func() { return func() { s.put("/v1/kv/"+web+key, []byte(value), nil) } }
	remove := func(path string) func() {
		return func() { require.NoError(t, s.cluster.API(ctx, http.MethodDelete, "/v1/kv/"+web+path, nil, nil)) }
	}
	register := func(node, status string, tags ...string) func() {
		return func() { s.register(web, web+node, "", status, tags...) }
	}
	edit := func(field string, value any) func() {
		return func() {
			s.put("/v1/catalog/register", map[string]any{"Node": web + "-a", "Address": "192.0.2.9", field: value}, nil)
		}
	}
	deregister := func(node, field, id string) func() {
		return func() { s.put("/v1/catalog/deregister", map[string]string{"Node": web + node, field: id}, nil) }
	}
	step := func(name string, changes ...func()) {
		for _, change := range changes {
			change()
		}
		w.Agree(name)
	}
	step("creation", set("/app/a", "1"), set("/app/b", "1"), register("-a", "passing", "w", "x", "y", "z"), register("-b", "passing", "x"))
	w.StaysIdle()
	step("a change", set("/app/a", "2"), register("-a", "critical", "w", "x", "y", "z"))
	step("a new address", edit("NodeMeta", ours))
	step("the loss of metadata", edit("NodeMeta", nil))
	step("a check of the node", edit("Check", map[string]any{"Name": "node"}))
	step("its deletion", deregister("-a", "CheckID", "node"))
	edit("Service", map[string]any{"ID": web + "-1", "Service": web + "-renamed"})()
	w.Agree("a new name", "Service", "Service, by tag", "Health", "Health, by tag")
	step("the old name", register("-a", "passing", "x"))
	step("a deletion", remove("/app/b"), deregister("-a", "CheckID", "up"))
	step("the loss of a tag", register("-b", "passing"))
	step("the deletion of the last", remove("/app/a"), deregister("-a", "ServiceID", web+"-1"))
	step("the deletion of a node", deregister("-b", "ServiceID", ""))
	step("the deletion of the last node", deregister("-a", "ServiceID", ""))

	step("creation again", set("/app/a", "3"), set("/app/b", "3"), remove("/app/b"))
	remove("/?recurse")()
	w.Agree("the deletion of a parent tree", "Keys")
}

func TestAWatchSeesWhatAWiderPolicyAllows(t *testing.T) {
	s, name := sharedSite(t), unique()
	s.put("/v1/kv/"+name, []byte("v"), nil)
	var policy, token struct{ ID, SecretID string }
	s.put("/v1/acl/policy", map[string]string{"Name": name}, &policy)
	s.put("/v1/acl/token", map[string]any{"Policies": []any{map[string]string{"ID": policy.ID}}}, &token)
	await := pull(t, func(ctx context.Context) consul.Updates[consul.KeyListReply] {
		return s.clientWith(token.SecretID).WatchKeys(ctx, consul.KeyListRequest{Prefix: name, Options: query.Options{MaxQueryTime: watchtest.ShortRound}})
	})
	before := await(func(r *consul.KeyListReply) bool { return len(r.Entries) == 0 })

	s.put("/v1/acl/policy/"+policy.ID, map[string]string{"Name": name, "Rules": `key_prefix "" { policy = "read" }`}, nil)

	assert.Equal(t, before.Index, await(func(r *consul.KeyListReply) bool { return len(r.Entries) == 1 }).Index)
}
