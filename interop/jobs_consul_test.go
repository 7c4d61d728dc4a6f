package interop_test

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"testing"

	consul "github.com/hashicorp/consul/api"
)

// publishToConsul puts the version in watchedKey and in the tag of the service web, which the prepared query web finds.
func (c *cluster) publishToConsul(ctx context.Context, client *consul.Client, version int) error {
	text, options := strconv.Itoa(version), new(consul.WriteOptions).WithContext(ctx)
	if err := (consulStore{client}).put(ctx, watchedKey, text); err != nil {
		return err
	}
	web := &consul.CatalogRegistration{Node: "web", Address: "127.0.0.1", Service: &consul.AgentService{Service: "web", Tags: []string{text}}}
	if _, err := client.Catalog().Register(web, options); err != nil {
		return err
	}
	var queries []struct{}
	if err := c.API(ctx, http.MethodGet, "/v1/query", nil, &queries); err != nil || len(queries) > 0 {
		return err
	}
	// The official client would add fields that Consul 1.7 refuses.
	return c.API(ctx, http.MethodPost, "/v1/query", []byte(`{"Name": "web", "Service": {"Service": "web"}}`), nil)
}

var consulJobs = []job{
	watchJob("KV watch", func(t *testing.T, w *worker) reader { return w.readKey(w.client(t)) }),
	watchJob("KV watch with no token", func(t *testing.T, w *worker) reader { return w.readKey(w.anonymous(t)) }),
	watchJob("health watch", func(t *testing.T, w *worker) reader { return w.readHealth(w.client(t), consul.QueryOptions{}) }),
	watchJob("health watch with no token", func(t *testing.T, w *worker) reader { return w.readHealth(w.anonymous(t), consul.QueryOptions{}) }),
	watchJob("health watch, ?stale", func(t *testing.T, w *worker) reader {
		return w.readHealth(w.client(t), consul.QueryOptions{AllowStale: true})
	}),
	watchJob("health watch, ?cached", func(t *testing.T, w *worker) reader {
		return w.readHealth(w.client(t), consul.QueryOptions{UseCache: true})
	}),
	watchJob("prepared query", readPreparedQuery),
	createJob("transactions", createByTransaction),
}

func (w *worker) client(t *testing.T) *consul.Client { return w.consul(t, w.address, w.http) }

// anonymous relies on its agent's default token.
func (w *worker) anonymous(t *testing.T) *consul.Client { return newConsul(t, w.route, "") }

func (w *worker) readKey(client *consul.Client) reader {
	return func(index uint64) (string, uint64, error) {
		return consulStore{client}.get(w.ctx, watchedKey, index, 0)
	}
}

func (w *worker) readHealth(client *consul.Client, options consul.QueryOptions) reader {
	return func(index uint64) (string, uint64, error) {
		options.WaitIndex = index
		entries, meta, err := client.Health().Service("web", "", false, options.WithContext(w.ctx))
		switch {
		case err != nil:
			return "", 0, err
		case len(entries) == 0:
			return "", meta.LastIndex, nil
		default:
			return entries[0].Service.Tags[0], meta.LastIndex, nil
		}
	}
}

// The query never blocks, but a loop that serves any path sends it an index too.
func readPreparedQuery(t *testing.T, w *worker) reader {
	queries := w.client(t).PreparedQuery()
	return func(index uint64) (string, uint64, error) {
		found, meta, err := queries.Execute("web", (&consul.QueryOptions{WaitIndex: index}).WithContext(w.ctx))
		switch {
		case err != nil:
			return "", 0, err
		case len(found.Nodes) == 0:
			return "", meta.LastIndex, nil
		default:
			return found.Nodes[0].Service.Tags[0], meta.LastIndex, nil
		}
	}
}

func createByTransaction(t *testing.T, w *worker) creator {
	txn := w.client(t).Txn()
	return func(key string) error {
		create := consul.TxnOps{{KV: &consul.KVTxnOp{Verb: consul.KVCAS, Key: key, Value: []byte("created")}}}
		ok, reply, _, err := txn.Txn(create, new(consul.QueryOptions).WithContext(w.ctx))
		switch {
		case err != nil || ok:
			return err
		case strings.Contains(reply.Errors[0].What, "index is stale"):
			return errExists
		default:
			return errors.New(reply.Errors[0].What)
		}
	}
}
