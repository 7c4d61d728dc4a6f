package consul_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/rpc"
)

// sight is how many items a token sees with each read.
type sight struct{ key, keys, names, nodes, instances, health int }

const denied = -1

func (s *site) sightWith(rules ...string) (seen sight) {
	secret, _ := s.newToken(strings.Join(rules, "\n"))
	c, ctx, web := s.clientWith(secret), s.t.Context(), consul.ServiceRequest{ServiceName: "web"}
	ours := map[string]string{"of": "web"}

	if key, err := c.Key(ctx, consul.KeyRequest{Key: "config/web/port"}); err != nil {
		require.ErrorIs(s.t, err, rpc.ErrPermissionDenied)
		seen.key = denied
	} else {
		seen.key = len(key.Entries)
	}
	keys, err := c.Keys(ctx, consul.KeyListRequest{Prefix: "config/web/"})
	require.NoError(s.t, err)
	names, err := c.ServiceNames(ctx, consul.ServiceListRequest{NodeMeta: ours})
	require.NoError(s.t, err)
	nodes, err := c.Nodes(ctx, consul.NodeListRequest{NodeMeta: ours})
	require.NoError(s.t, err)
	service, err := c.Service(ctx, web)
	require.NoError(s.t, err)
	health, err := c.Health(ctx, web)
	require.NoError(s.t, err)
	return sight{seen.key, len(keys.Entries), len(names.Services), len(nodes.Nodes), len(service.Instances), len(health.Instances)}
}

func TestTheDocumentedPolicyIsEnoughAndEachRuleIsNeeded(t *testing.T) {
	s := sharedSite(t)
	s.put("/v1/kv/config/web/port", []byte("80"), nil)
	s.register("web", "web-a", "", "passing")
	page, err := os.ReadFile("../docs/consul.md")
	require.NoError(t, err)
	rules := regexp.MustCompile(`(?m)^\w+ +".*" +\{ policy = "read" \}`).FindAllString(string(page), -1)
	require.Len(t, rules, 3)
	key, service, node := rules[0], rules[1], rules[2]

	assert.Equal(t, sight{1, 1, 1, 1, 1, 1}, s.sightWith(key, service, node))
	assert.Equal(t, sight{denied, 0, 1, 1, 1, 1}, s.sightWith(service, node))
	assert.Equal(t, sight{1, 1, 0, 1, 0, 0}, s.sightWith(key, node))
	assert.Equal(t, sight{1, 1, 1, 0, 0, 0}, s.sightWith(key, service))
}

func TestListsAreEmptyWithNoTokenAndDeniedToAnUnknownOne(t *testing.T) {
	s, name := sharedSite(t), unique()
	s.put("/v1/kv/"+name, []byte("v"), nil)
	s.register(name, name, "", "passing")
	ctx, service := t.Context(), consul.ServiceRequest{ServiceName: name}

	health, err := s.clientWith("").Health(ctx, service)
	require.NoError(t, err)
	assert.Empty(t, health.Instances)
	keys, err := s.clientWith("").Keys(ctx, consul.KeyListRequest{Prefix: name})
	require.NoError(t, err)
	assert.Empty(t, keys.Entries)

	c := s.clientWith("00000000-0000-4000-8000-00000000dead")
	isDenied := func(_ any, err error) { assert.ErrorIs(t, err, rpc.ErrPermissionDenied) }
	isDenied(c.Keys(ctx, consul.KeyListRequest{}))
	isDenied(c.Nodes(ctx, consul.NodeListRequest{}))
	isDenied(c.ServiceNames(ctx, consul.ServiceListRequest{}))
	isDenied(c.Service(ctx, service))
	isDenied(c.Health(ctx, service))
}

func TestADeniedWriteIsNotApplied(t *testing.T) {
	s, key := sharedSite(t), unique()
	secret, _ := s.newToken(`key_prefix "" { policy = "read" }`)

	err := s.PutKey(t.Context(), consul.KeyPutRequest{Scope: consul.Scope{Token: credentials.Secret(secret)}, Key: key, EnforceIndex: true})

	assert.ErrorIs(t, err, rpc.ErrPermissionDenied, "the request's token wins over the client's")
	assert.NotErrorIs(t, err, rpc.ErrConflict)
	assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
	assert.Nil(t, s.entry(key))
}

func TestAWatchOutlivesItsToken(t *testing.T) {
	const rules = `key_prefix "" { policy = "read" }`
	s, key := sharedSite(t), unique()
	old, revoke := s.newToken(rules)
	path := tokenFile(t, old)
	await := watchKey(t, connect(t, consul.Config{Client: client.Config{Servers: s.cluster.Addrs()}, Token: credentials.TokenFile(path)}), key)
	s.put("/v1/kv/"+key, []byte("before"), nil)
	await(holds("before"))

	renewed, _ := s.newToken(rules)
	require.NoError(t, os.WriteFile(path, []byte(renewed), 0o600))
	revoke()

	for _, value := range []string{"after", "later"} {
		s.put("/v1/kv/"+key, []byte(value), nil)
		await(holds(value))
	}
	_, err := s.clientWith(old).Key(t.Context(), consul.KeyRequest{Key: key})
	assert.ErrorIs(t, err, rpc.ErrPermissionDenied, "the old token is dead")
}
