package consul_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/rpc"
)

func (s *site) entry(key string) *consul.Entry {
	s.t.Helper()
	reply, err := s.Key(s.t.Context(), consul.KeyRequest{Key: key, RequireConsistent: true})
	require.NoError(s.t, err)
	return reply.Entry()
}

func TestKeysMatchTheHTTPAPI(t *testing.T) {
	s, dir := sharedSite(t), unique()+"/"
	values := map[string][]byte{"binary": {0, 0xFF, 0xC1}, "empty": nil, "large": bytes.Repeat([]byte("x"), 400_000), "ü b": []byte("text")}
	for name, value := range values {
		require.NoError(t, s.PutKey(t.Context(), consul.KeyPutRequest{Key: dir + name, Value: value, Flags: 1 << 63}))
	}
	var session struct{ ID string }
	s.put("/v1/session/create", map[string]any{"Checks": []string{}}, &session)
	s.put("/v1/kv/"+dir+"lock?acquire="+session.ID, []byte("held"), nil)

	list, err := s.Keys(t.Context(), consul.KeyListRequest{Prefix: dir})

	require.NoError(t, err)
	require.Len(t, list.Entries, 5)
	assert.Equal(t, overHTTP[[]consul.Entry](s, "/v1/kv/"+dir+"?recurse"), list.Entries)
	for _, entry := range list.Entries {
		assert.Equal(t, &entry, s.entry(entry.Key))
	}
	for name, value := range values {
		assert.Equal(t, value, s.entry(dir+name).Value)
		assert.Equal(t, uint64(1<<63), s.entry(dir+name).Flags)
	}
	assert.Equal(t, session.ID, s.entry(dir+"lock").Session)
}

func TestDeletingKeys(t *testing.T) {
	s, dir := sharedSite(t), unique()+"/"
	for _, key := range []string{"a", "ab", "tree/1", "tree/2"} {
		s.put("/v1/kv/"+dir+key, []byte("v"), nil)
	}

	require.NoError(t, s.DeleteKey(t.Context(), consul.KeyDeleteRequest{Key: dir + "a"}))
	require.NoError(t, s.DeleteKey(t.Context(), consul.KeyDeleteRequest{Key: dir + "never"}))
	require.NoError(t, s.DeleteKeys(t.Context(), consul.KeyDeletePrefixRequest{Prefix: dir + "tree/"}))
	everything := s.DeleteKeys(t.Context(), consul.KeyDeletePrefixRequest{})
	unchecked := s.DeleteKey(t.Context(), consul.KeyDeleteRequest{Key: dir + "ab", ModifyIndex: 1})

	assert.ErrorContains(t, everything, "every key")
	assert.ErrorContains(t, unchecked, "without EnforceIndex")
	assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(everything))
	assert.Equal(t, []string{dir + "ab"}, overHTTP[[]string](s, "/v1/kv/"+dir+"?keys"))
}

func TestCheckAndSet(t *testing.T) {
	s, key := sharedSite(t), unique()
	put := func(value string, index uint64) error {
		return s.PutKey(t.Context(), consul.KeyPutRequest{Key: key, Value: []byte(value), EnforceIndex: true, ModifyIndex: index})
	}
	remove := func(index uint64) error {
		return s.DeleteKey(t.Context(), consul.KeyDeleteRequest{Key: key, EnforceIndex: true, ModifyIndex: index})
	}
	require.NoError(t, put("created", 0))
	first := s.entry(key).ModifyIndex
	require.NoError(t, put("replaced", first))

	for _, err := range []error{put("lost", 0), put("lost", first), remove(first)} {
		assert.ErrorIs(t, err, rpc.ErrConflict)
		assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
	}
	assert.Equal(t, "replaced", string(overHTTP[[]byte](s, "/v1/kv/"+key+"?raw")))

	require.NoError(t, remove(s.entry(key).ModifyIndex))
	assert.Nil(t, s.entry(key))
	assert.NoError(t, remove(first), "a key that is gone")
	assert.ErrorIs(t, put("lost", first), rpc.ErrConflict, "a key that is gone")
}

func TestWatchKeyFromBeforeItExistsUntilItIsDeleted(t *testing.T) {
	s, key := sharedSite(t), unique()
	missing := func(r *consul.KeyReply) bool { return r.Entry() == nil }
	await := watchKey(t, s.Client, key)

	before := await(missing)
	s.put("/v1/kv/"+key, []byte("here"), nil)
	during := await(holds("here"))
	require.NoError(t, s.DeleteKey(t.Context(), consul.KeyDeleteRequest{Key: key}))
	after := await(missing)

	assert.IsIncreasing(t, []uint64{0, before.Index, during.Index, after.Index})
}

func TestWatchKeys(t *testing.T) {
	s, dir := sharedSite(t), unique()+"/"
	await := pull(t, func(ctx context.Context) consul.Updates[consul.KeyListReply] {
		return s.WatchKeys(ctx, consul.KeyListRequest{Prefix: dir})
	})

	await(func(r *consul.KeyListReply) bool { return len(r.Entries) == 0 })
	s.put("/v1/kv/"+dir+"a", []byte("v"), nil)
	reply := await(func(r *consul.KeyListReply) bool { return len(r.Entries) > 0 })

	assert.Equal(t, overHTTP[[]consul.Entry](s, "/v1/kv/"+dir+"?recurse"), reply.Entries)
}
