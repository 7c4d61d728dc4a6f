package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/worker"
	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/observe"
	"github.com/punctual/punctual/rpc"
)

// maxAllocationsPerCall covers all of the client's goroutines, and includes the
// reply and its two strings. Lower it whenever the client needs fewer.
const maxAllocationsPerCall = 5

func TestAllocationsPerCall(t *testing.T) {
	if observe.UnderRaceDetector() {
		t.Skip("the race detector allocates, and makes pools drop what they hold")
	}
	get := rpc.Query[workload.Request, workload.Reply]("Store.Get")
	for _, name := range []string{contender.Mixed, contender.Punctual} {
		t.Run(name, func(t *testing.T) {
			server, err := worker.StartServer(t.Context(), worker.ServerConfig{Contender: name})
			require.NoError(t, err)
			defer server.Kill()
			c, err := client.New(client.Config{Servers: []string{server.Addr}})
			require.NoError(t, err)
			defer c.Close()

			ctx, item := t.Context(), &workload.Items[0]
			allocations := testing.AllocsPerRun(2000, func() {
				reply, err := client.Call(ctx, c, get, workload.NewRequest(item.Key, 0))
				if err == nil {
					err = item.Check(reply, 0)
				}
				if err != nil {
					t.Fatal(err)
				}
			})
			t.Logf("%v allocations per call", allocations)
			assert.LessOrEqual(t, allocations, float64(maxAllocationsPerCall))
		})
	}
}
