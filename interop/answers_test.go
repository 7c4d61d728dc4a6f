package interop_test

import (
	"bytes"
	"io"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	nomad "github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/localcluster"
)

const unknownToken = "00000000-0000-4000-8000-00000000dead"

// A failingCall is one that no retry can help. Its error contains want.
type failingCall[Client any] struct {
	name, want string
	call       func(Client) error
}

func assertSameErrors[Client any](t *testing.T, control, client Client, calls []failingCall[Client]) {
	for _, c := range calls {
		t.Run(c.name, func(t *testing.T) {
			want, start := c.call(control), time.Now()
			got := c.call(client)

			assert.Less(t, time.Since(start), within(time.Second))
			require.ErrorContains(t, want, c.want)
			assert.EqualError(t, got, want.Error())
			assert.IsType(t, want, got)
		})
	}
}

func TestNomadsAnswersComeBackAsTheyAre(t *testing.T) {
	t.Parallel()
	c := startCluster(t, localcluster.Config{Product: localcluster.Nomad, Servers: 2, ACL: true})
	address := c.URLs()[0]
	control, client := c.nomad(t, address, plain), c.nomad(t, address, c.httpapi(t, httpapi.Config{Servers: c.URLs()}))
	index := registerJob(t, client, "web")

	list := func(q nomad.QueryOptions) func(*nomad.Client) error {
		return func(c *nomad.Client) error { _, _, err := c.Jobs().List(&q); return err }
	}
	assertSameErrors(t, control, client, []failingCall[*nomad.Client]{
		{"bad filter", "filter", list(nomad.QueryOptions{Filter: "not a filter!"})},
		{"bad filter in a poll", "filter", list(nomad.QueryOptions{Filter: "not a filter!", WaitIndex: index})},
		{"unknown token", "403", list(nomad.QueryOptions{AuthToken: unknownToken})},
		{"unknown token in a stale poll", "403", list(nomad.QueryOptions{AuthToken: unknownToken, AllowStale: true, WaitIndex: index})},
		{"unknown region", "No path to region", list(nomad.QueryOptions{Region: "nowhere"})},
		{"unknown region in a poll", "No path to region", list(nomad.QueryOptions{Region: "nowhere", WaitIndex: index})},
		{"missing job", "404", func(c *nomad.Client) error { _, _, err := c.Jobs().Info("missing", nil); return err }},
		{"invalid write", "invalid name", func(c *nomad.Client) error {
			_, err := c.Namespaces().Register(&nomad.Namespace{Name: "not valid!"}, nil)
			return err
		}},
		{"write to an unknown region", "No path to region", func(c *nomad.Client) error {
			_, _, err := c.Jobs().Deregister("web", false, &nomad.WriteOptions{Region: "nowhere"})
			return err
		}},
		{"stream with an unknown token", "403", func(c *nomad.Client) error {
			_, err := c.EventStream().Stream(t.Context(), nil, 0, &nomad.QueryOptions{AuthToken: unknownToken})
			return err
		}},
	})

	t.Run("a job", func(t *testing.T) {
		want, _, _, err := control.Jobs().Versions("web", false, nil)
		require.NoError(t, err)
		got, _, _, err := client.Jobs().Versions("web", false, nil)
		require.NoError(t, err)
		assert.Equal(t, want[0].TaskGroups, got[0].TaskGroups)
	})
	t.Run("a poll of a missing variable", func(t *testing.T) { assertMissingKeyBlocks(t, nomadStore{client}) })
	t.Run("a snapshot", func(t *testing.T) {
		snapshot, err := client.Operator().Snapshot(nil)
		require.NoError(t, err)
		defer snapshot.Close()
		saved, err := io.ReadAll(snapshot) // which checks its digest
		require.NoError(t, err)
		registerJob(t, client, "later")
		_, err = client.Operator().SnapshotRestore(bytes.NewReader(saved), nil)
		require.NoError(t, err)
		_, _, err = client.Jobs().Info("later", nil)
		assert.ErrorContains(t, err, "404")
	})
}

func TestConsulsAnswersComeBackAsTheyAre(t *testing.T) {
	t.Parallel()
	c := startCluster(t, localcluster.Config{Product: localcluster.Consul, ACL: true})
	given := urls(c.addAgent(t), c.addAgent(t))
	control, client := c.consul(t, given[0], plain), c.consul(t, given[0], c.httpapi(t, httpapi.Config{Servers: given}))

	list := func(q consul.QueryOptions) func(*consul.Client) error {
		return func(c *consul.Client) error { _, _, err := c.Catalog().Nodes(&q); return err }
	}
	write := func(w consul.WriteOptions, size int) func(*consul.Client) error {
		return func(c *consul.Client) error {
			_, err := c.KV().Put(&consul.KVPair{Key: "key", Value: make([]byte, size)}, &w)
			return err
		}
	}
	assertSameErrors(t, control, client, []failingCall[*consul.Client]{
		{"bad filter", "boolean expression", list(consul.QueryOptions{Filter: "not a filter!"})},
		{"bad filter in a poll", "boolean expression", list(consul.QueryOptions{Filter: "not a filter!", WaitIndex: 1})},
		{"unknown token", "403", list(consul.QueryOptions{Token: unknownToken})},
		{"unknown token in a stale poll", "403", list(consul.QueryOptions{Token: unknownToken, AllowStale: true, WaitIndex: 1})},
		{"unknown datacenter", "No path to datacenter", list(consul.QueryOptions{Datacenter: "nowhere"})},
		{"unknown datacenter in a consistent read", "No path to datacenter", list(consul.QueryOptions{Datacenter: "nowhere", RequireConsistent: true})},
		{"stale and consistent", "400", list(consul.QueryOptions{AllowStale: true, RequireConsistent: true})},
		{"missing service", "404", func(c *consul.Client) error { _, _, err := c.Agent().Service("missing", nil); return err }},
		{"denied write", "403", write(consul.WriteOptions{Token: "anonymous"}, 1)},
		{"write to an unknown datacenter", "No path to datacenter", write(consul.WriteOptions{Datacenter: "nowhere"}, 1)},
		{"value too large", "413", write(consul.WriteOptions{}, 600<<10)},
	})

	web := &consul.AgentServiceRegistration{Name: "web", Check: &consul.AgentServiceCheck{TTL: "1h", Status: consul.HealthWarning}}
	require.NoError(t, client.Agent().ServiceRegister(web))
	t.Run("a warning, which is a 429", func(t *testing.T) {
		status, _, err := client.Agent().AgentHealthServiceByID("web")
		require.NoError(t, err)
		assert.Equal(t, consul.HealthWarning, status)
	})
	t.Run("a poll of a missing key", func(t *testing.T) { assertMissingKeyBlocks(t, consulStore{client}) })
	t.Run("a poll by hash", func(t *testing.T) {
		_, meta, err := client.Agent().Service("web", nil)
		require.NoError(t, err)
		start := time.Now()
		_, again, err := client.Agent().Service("web", &consul.QueryOptions{WaitHash: meta.LastContentHash, WaitTime: time.Second})
		require.NoError(t, err)
		assert.Equal(t, meta.LastContentHash, again.LastContentHash)
		assert.GreaterOrEqual(t, time.Since(start), time.Second)
	})
	t.Run("a poll of the agent's cache", func(t *testing.T) {
		assertBlocks(t, func(index uint64, wait time.Duration) (uint64, error) {
			_, meta, err := client.Health().Service("consul", "", false, &consul.QueryOptions{UseCache: true, WaitIndex: index, WaitTime: wait})
			require.NoError(t, err)
			return meta.LastIndex, nil
		})
	})
	t.Run("a poll of events, whose index is a hash", func(t *testing.T) {
		var index uint64
		for count := 1; count <= 5; count++ { // some hash is lower than the one before
			_, _, err := client.Event().Fire(&consul.UserEvent{Name: "deploy"}, nil)
			require.NoError(t, err)
			start := time.Now()
			events, meta, err := client.Event().List("", &consul.QueryOptions{WaitIndex: max(index, 1), WaitTime: 20 * time.Second})
			require.NoError(t, err)
			assert.Less(t, time.Since(start), within(time.Second))
			assert.Len(t, events, count)
			index = meta.LastIndex
		}
	})
	t.Run("a snapshot", func(t *testing.T) {
		snapshot, _, err := client.Snapshot().Save(nil)
		require.NoError(t, err)
		defer snapshot.Close()
		require.NoError(t, consulStore{client}.put(t.Context(), "later", "value"))
		require.NoError(t, client.Snapshot().Restore(nil, snapshot))
		pair, _, err := client.KV().Get("later", nil)
		require.NoError(t, err)
		assert.Nil(t, pair)
	})
}

func assertMissingKeyBlocks(t *testing.T, s store) {
	assertBlocks(t, func(index uint64, wait time.Duration) (uint64, error) {
		value, index, err := s.get(t.Context(), "missing", index, wait)
		assert.Empty(t, value)
		return index, err
	})
}

func assertBlocks(t *testing.T, poll func(index uint64, wait time.Duration) (uint64, error)) {
	var deadline time.Time
	for sent, index := uint64(1), uint64(0); index != sent; { // a new cluster may still be changing
		var err error
		sent, deadline = index, time.Now().Add(time.Second)
		index, err = poll(sent, time.Second)
		require.NoError(t, err)
	}
	assertPunctual(t, &outcome{ended: time.Now()}, deadline, lateBy)
}
