package interop_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	nomad "github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/localcluster"
)

// plain, as an HTTP client, leaves an official client to make its own.
var plain *http.Client

// httpapi returns the HTTP client of a new transport. For HTTPS it reads the product's variables.
func (c *cluster) httpapi(t *testing.T, config httpapi.Config) *http.Client {
	t.Helper()
	if c.https {
		fromEnv := httpapi.NomadTLS
		if c.product == localcluster.Consul {
			fromEnv = httpapi.ConsulTLS
		}
		var err error
		config.TLS, err = fromEnv()
		require.NoError(t, err)
	}
	return newTransport(t, config).Client()
}

func newTransport(t *testing.T, config httpapi.Config) *httpapi.Transport {
	t.Helper()
	if *trace {
		logEvents(t, &config.Hooks)
	}
	transport, err := httpapi.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { transport.Close() })
	return transport
}

// logEvents sets the hooks that are not set.
func logEvents(t *testing.T, hooks *client.Hooks) {
	start := time.Now()
	log := func(format string, args ...any) { t.Logf(seconds(time.Since(start))+": "+format, args...) }
	hooks.Dial = func(e client.DialEvent) { log("dialled %s: %v", e.Server, e.Err) }
	hooks.Move = func(e client.MoveEvent) { log("left %s: %s", e.Server, e.Reason) }
	hooks.Retire = func(e client.RetireEvent) { log("lost %s: %v", e.Server, e.Err) }
	if hooks.Attempt == nil {
		hooks.Attempt = func(e client.AttemptEvent) {
			log("%s on %s with a wait of %s ended after %s: %v", e.Method, e.Server, seconds(e.Wait), seconds(e.Duration), e.Err)
		}
	}
}

func (c *cluster) nomad(t *testing.T, address string, httpClient *http.Client) *nomad.Client {
	t.Helper()
	config := nomad.DefaultConfig()
	config.Address, config.SecretID, config.HttpClient = address, c.Token(), httpClient
	client, err := nomad.NewClient(config)
	require.NoError(t, err)
	return client
}

func (c *cluster) consul(t *testing.T, address string, httpClient *http.Client) *consul.Client {
	t.Helper()
	return newConsul(t, route{address, httpClient}, c.Token())
}

func newConsul(t *testing.T, r route, token string) *consul.Client {
	t.Helper()
	config := consul.DefaultConfig()
	config.Address, config.Token, config.HttpClient = r.address, token, r.http
	client, err := consul.NewClient(config)
	require.NoError(t, err)
	return client
}

// store is what both official clients can do: Nomad's variables, or Consul's keys.
type store interface {
	// get blocks if index is not 0. A missing key has the value "".
	get(ctx context.Context, key string, index uint64, wait time.Duration) (value string, newIndex uint64, err error)
	put(ctx context.Context, key, value string) error
	// idle is a get of something that no test changes.
	idle(ctx context.Context, index uint64, wait time.Duration) (newIndex uint64, err error)
}

func (c *cluster) store(t *testing.T, address string, httpClient *http.Client) store {
	t.Helper()
	if c.product == localcluster.Consul {
		return consulStore{c.consul(t, address, httpClient)}
	}
	return nomadStore{c.nomad(t, address, httpClient)}
}

const watchedKey = "watched"

// write puts a value for watchedKey, and returns when the write that succeeded was sent.
func (c *cluster) write(t *testing.T, value string) time.Time {
	t.Helper()
	return c.onLeader(t, func(ctx context.Context, address string) error {
		return c.store(t, address, plain).put(ctx, watchedKey, value)
	})
}

// onLeader calls write with the leader's address until it succeeds, and returns when that call began.
func (c *cluster) onLeader(t *testing.T, write func(ctx context.Context, address string) error) time.Time {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		leader, err := c.Leader(ctx)
		require.NoError(t, err)
		sent := time.Now()
		if err = write(ctx, leader.URL); err == nil {
			return sent
		}
		t.Logf("writing again after: %v", err)
		time.Sleep(100 * time.Millisecond)
	}
}

type nomadStore struct{ client *nomad.Client }

func (s nomadStore) get(ctx context.Context, key string, index uint64, wait time.Duration) (string, uint64, error) {
	variable, meta, err := s.client.Variables().Peek(key, (&nomad.QueryOptions{WaitIndex: index, WaitTime: wait}).WithContext(ctx))
	switch {
	case err != nil:
		return "", 0, err
	case variable == nil:
		return "", meta.LastIndex, nil
	default:
		return variable.Items["value"], meta.LastIndex, nil
	}
}

func (s nomadStore) put(ctx context.Context, key, value string) error {
	variable := &nomad.Variable{Path: key, Items: nomad.VariableItems{"value": value}}
	_, _, err := s.client.Variables().Create(variable, new(nomad.WriteOptions).WithContext(ctx))
	return err
}

func (s nomadStore) idle(ctx context.Context, index uint64, wait time.Duration) (uint64, error) {
	_, meta, err := s.client.Jobs().List((&nomad.QueryOptions{WaitIndex: index, WaitTime: wait}).WithContext(ctx))
	if err != nil {
		return 0, err
	}
	return max(meta.LastIndex, 1), nil // an empty table has index 0, which would not block
}

type consulStore struct{ client *consul.Client }

func (s consulStore) get(ctx context.Context, key string, index uint64, wait time.Duration) (string, uint64, error) {
	pair, meta, err := s.client.KV().Get(key, (&consul.QueryOptions{WaitIndex: index, WaitTime: wait}).WithContext(ctx))
	switch {
	case err != nil:
		return "", 0, err
	case pair == nil:
		return "", meta.LastIndex, nil
	default:
		return string(pair.Value), meta.LastIndex, nil
	}
}

func (s consulStore) put(ctx context.Context, key, value string) error {
	_, err := s.client.KV().Put(&consul.KVPair{Key: key, Value: []byte(value)}, new(consul.WriteOptions).WithContext(ctx))
	return err
}

func (s consulStore) idle(ctx context.Context, index uint64, wait time.Duration) (uint64, error) {
	_, meta, err := s.client.Session().List((&consul.QueryOptions{WaitIndex: index, WaitTime: wait}).WithContext(ctx))
	if err != nil {
		return 0, err
	}
	return meta.LastIndex, nil
}
