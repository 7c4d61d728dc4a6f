package interop_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/localcluster"
)

// Nomad has locks only from 1.7, so the agent is a fake. The holder renews at 0.7 of the TTL, and stops when that fails.
func TestHolderOfANomadLockStopsWithinItsTTL(t *testing.T) {
	t.Parallel()
	const ttl = 10 * time.Second // the least that Nomad allows
	lock := nomad.Variable{Path: "lock", Lock: &nomad.VariableLock{ID: "id", TTL: ttl.String(), LockDelay: "1s"}}
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/v1/var/") {
			http.NotFound(w, r)
			return
		}
		assert.NoError(t, json.NewEncoder(w).Encode(lock))
	}))
	t.Cleanup(agent.Close)

	p, holds := newPollers(t), make(chan time.Time, len(allWays))
	ran, routes := make([]time.Duration, len(allWays)), (&cluster{product: localcluster.Nomad}).routes(t, agent.URL)
	for i, w := range allWays {
		r := routes[w]
		client, err := nomad.NewClient(&nomad.Config{Address: r.address, HttpClient: r.http})
		require.NoError(t, err)
		locks, err := client.Locks(nomad.WriteOptions{}, lock)
		require.NoError(t, err)
		p.running.Go(func() {
			ctx, stop := context.WithCancel(p.ctx)
			defer stop()
			_ = client.NewLockLeaser(locks).Start(ctx, func(held context.Context) error { // the release fails too
				start := time.Now()
				holds <- start
				<-held.Done()
				ran[i] = time.Since(start)
				stop()
				return nil
			})
		})
	}
	for range allWays {
		receive(t, holds)
	}
	agent.Close()
	p.finish(time.Now().Add(2 * ttl))

	for i, w := range allWays {
		t.Logf("%s: the holder ran for %s", w, seconds(ran[i]))
		assert.Positive(t, ran[i], w)
		assert.Less(t, ran[i], within(ttl), w)
	}
}
