package interop_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/localcluster"
)

// The second address is a mistake that shows only when the first fails. That server would report keys missing, and take writes.
func TestAServerOfAnotherClusterIsNeverUsed(t *testing.T) {
	t.Parallel()
	forEachProduct(t, func(t *testing.T, product localcluster.Product) {
		for name, federated := range map[string]bool{"another region": true, "another cluster of the same name": false} {
			if *full || federated == (product == localcluster.Consul) {
				t.Run(name, func(t *testing.T) { testStranger(t, product, federated) })
			}
		}
	})
}

func testStranger(t *testing.T, product localcluster.Product, federated bool) {
	t.Parallel()
	config := localcluster.Config{Product: product}
	own := startCluster(t, config)
	if federated {
		config.Region, config.Join = "other", own.Cluster
	}
	other := startCluster(t, config)
	stores := map[way]store{}
	for w, r := range own.routes(t, own.URLs()[0], other.URLs()[0]) {
		stores[w] = own.store(t, r.address, r.http)
		require.NoError(t, stores[w].put(t.Context(), "before", "value"))
	}

	own.Servers()[0].Kill()
	var calls sync.WaitGroup
	for w, s := range stores {
		calls.Go(func() { assert.Error(t, s.put(t.Context(), "during", string(w)), "%s: the write", w) })
		calls.Go(func() {
			_, _, err := s.get(t.Context(), "before", 0, 0)
			assert.Error(t, err, "%s: the read", w)
		})
	}
	calls.Wait()

	writer, _, err := other.store(t, other.URLs()[0], plain).get(t.Context(), "during", 0, 0)
	require.NoError(t, err)
	assert.Empty(t, writer, "the other cluster took a write")
}
