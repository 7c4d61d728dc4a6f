package consul_test

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

func errorOf[T any](_ T, err error) error { return err }

func TestAMistypedKeyOrPrefixIsNamed(t *testing.T) {
	s, ctx, dir := sharedSite(t), t.Context(), unique()
	s.put("/v1/kv/"+dir+"/a", []byte("v"), nil)

	for _, form := range []string{"/*", "//*", " *", "*\n"} {
		key, prefix := strings.Replace(form, "*", dir+"/a", 1), strings.Replace(form, "*", dir+"/", 1)
		for name, err := range map[string]error{
			"Key":        errorOf(s.Key(ctx, consul.KeyRequest{Key: key})),
			"WatchKey":   errorOf(first(s.WatchKey(ctx, consul.KeyRequest{Key: key}))),
			"Keys":       errorOf(s.Keys(ctx, consul.KeyListRequest{Prefix: prefix})),
			"WatchKeys":  errorOf(first(s.WatchKeys(ctx, consul.KeyListRequest{Prefix: prefix}))),
			"PutKey":     s.PutKey(ctx, consul.KeyPutRequest{Key: key}),
			"DeleteKey":  s.DeleteKey(ctx, consul.KeyDeleteRequest{Key: key}),
			"DeleteKeys": s.DeleteKeys(ctx, consul.KeyDeletePrefixRequest{Prefix: prefix}),
		} {
			assert.ErrorIs(t, err, rpc.ErrInvalid, "%s of %q", name, form)
			assert.Regexp(t, "leading slash|does not print", err)
			assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
		}
	}
	assert.Equal(t, "v", string(s.entry(dir+"/a").Value))
}

func TestAKeyThatReallyHasALeadingSlashCanBeReadAndDeleted(t *testing.T) {
	s, ctx, clean := sharedSite(t), t.Context(), unique()
	key := "/" + clean
	store := func() {
		must(client.Call(ctx, s.RPC(), consul.KeyApply, consul.KeyApplyRequest{Op: "set", Entry: consul.Entry{Key: key, Value: []byte("old")}}))
	}
	assert.Nil(t, s.entry(key))
	store()
	s.put("/v1/kv/"+clean, []byte("other"), nil)
	await := watchKey(t, s.Client, key)

	assert.Equal(t, []consul.Entry{*await(holds("old")).Entry()}, must(s.Keys(ctx, consul.KeyListRequest{Prefix: key})).Entries)
	require.NoError(t, s.DeleteKey(ctx, consul.KeyDeleteRequest{Key: key}))
	await(func(r *consul.KeyReply) bool { return r.Entry() == nil })
	assert.Equal(t, "other", string(s.entry(clean).Value))

	store()
	token, _ := s.newToken(`key_prefix "/" { policy = "write" }`)
	assert.NoError(t, s.clientWith(token).DeleteKey(ctx, consul.KeyDeleteRequest{Key: key}), "a token that may not read the clean form")
}

func TestPutKeyStoresJustWhatTheHTTPAPIDoes(t *testing.T) {
	s, ctx := sharedSite(t), t.Context()
	for _, test := range []struct {
		form string
		size int
	}{
		{"*", 1}, {"*/", 1}, {"*/a b", 1}, {"*/é?#%", 1}, {"*/.a/..b", 1}, {"*", 512 << 10},
		{"/*", 1}, {"*//a", 1}, {"*//", 1}, {"*/./a", 1}, {"*/a/..", 1}, {"*/a\tb", 1}, {"*/\u200b", 1}, {"*", 512<<10 + 1},
	} {
		key, value := strings.Replace(test.form, "*", unique(), 1), make([]byte, test.size)
		_ = s.cluster.API(ctx, http.MethodPut, (&url.URL{Path: "/v1/kv/" + key}).EscapedPath(), value, nil) // the read below is the verdict
		storedByHTTP := must(client.Call(ctx, s.RPC(), consul.KeyGet, consul.KeyRequest{Key: key})).Entry() != nil

		err := s.PutKey(ctx, consul.KeyPutRequest{Key: key, Value: value})

		assert.Equal(t, storedByHTTP, err == nil, "%q with %d bytes: %v", test.form, test.size, err)
		assert.NotEqual(t, rpc.Unknown, rpc.OutcomeOf(err))
	}
}

func TestALargerReplyKeepsTheTagFilter(t *testing.T) {
	s, web := sharedSite(t), unique()
	s.register(web, web+"-a", "", "passing", "public")
	s.register(web, web+"-b", "", "passing", "internal")
	type reply struct {
		query.Meta
		Nodes []struct{ Service struct{ Tags []string } }
	}

	got := must(client.Call(t.Context(), s.RPC(), rpc.Query[consul.ServiceRequest, reply](consul.HealthGet.Name()),
		consul.ServiceRequest{ServiceName: web, Tags: []string{"public"}}))

	require.Len(t, got.Nodes, 1)
	assert.Equal(t, []string{"public"}, got.Nodes[0].Service.Tags)
}

func TestAFailureToCheckTheCleanFormIsReported(t *testing.T) {
	withReplies(t, nil, func(t *testing.T, cluster *clustertest.Cluster, c *consul.Client) {
		clustertest.Handle(cluster, consul.KeyGet, func(_ context.Context, req *consul.KeyRequest) (*consul.KeyReply, error) {
			if req.Key == "a" {
				return nil, rpc.ErrTooLarge
			}
			return nil, nil
		})
		req := consul.KeyRequest{Key: "/a"}

		assert.ErrorIs(t, errorOf(c.Key(t.Context(), req)), rpc.ErrTooLarge)
		assert.ErrorIs(t, errorOf(first(c.WatchKey(t.Context(), req))), rpc.ErrTooLarge)
		err := c.DeleteKey(t.Context(), consul.KeyDeleteRequest{Key: req.Key})
		assert.ErrorIs(t, err, rpc.ErrTooLarge)
		assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
	})
}

func TestServicesAndDatacentersAsPeopleTypeThem(t *testing.T) {
	s, ctx, web := sharedSite(t), t.Context(), unique()
	s.register(web, web+"-a", "[2001:db8::1]", "passing", "blue")
	capitals := consul.ServiceRequest{Scope: consul.Scope{Datacenter: " West"}, ServiceName: strings.ToUpper(web), Tags: []string{"Blue"}}

	assert.Len(t, must(s.Service(ctx, capitals)).Instances, 1)
	await := pull(t, func(ctx context.Context) consul.Updates[consul.HealthReply] { return s.WatchHealth(ctx, capitals) })
	assert.Equal(t, "[2001:db8::1]:80", await(func(*consul.HealthReply) bool { return true }).Instances[0].HostPort())
	s.register(web, web+"-b", "", "passing", "blue")
	await(func(r *consul.HealthReply) bool { return len(r.Instances) == 2 })

	for _, req := range []consul.ServiceRequest{{ServiceName: web + " "}, {ServiceName: "/" + web}, {ServiceName: web, Tags: []string{" blue"}}} {
		assert.ErrorIs(t, errorOf(s.Service(ctx, req)), rpc.ErrInvalid)
		assert.ErrorIs(t, errorOf(s.Health(ctx, req)), rpc.ErrInvalid)
		assert.ErrorIs(t, errorOf(first(s.WatchService(ctx, req))), rpc.ErrInvalid)
		assert.ErrorContains(t, errorOf(first(s.WatchHealth(ctx, req))), "remove the leading slash or the space")
	}
	assert.ErrorContains(t, errorOf(s.Service(ctx, consul.ServiceRequest{})), "service name")

	c := connect(t, consul.Config{Client: client.Config{Servers: []string{" " + s.cluster.Addrs()[0] + "\n"}}, Datacenter: "WEST "})
	assert.NotEmpty(t, must(c.Leader(ctx, consul.StatusRequest{})))
}
