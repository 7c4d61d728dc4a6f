package interop_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	consul "github.com/hashicorp/consul/api"
	"github.com/hashicorp/consul/api/watch"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/localcluster"
)

// runPlan watches a key with package watch, until it has the value "new". It returns after the first value.
func runPlan(t *testing.T, p *pollers, address string, httpClient *http.Client) *outcome {
	plan, err := watch.Parse(map[string]any{"type": "key", "key": "watched"})
	require.NoError(t, err)
	values := make(chan string, 2)
	plan.Logger = hclog.NewNullLogger()
	plan.Handler = func(_ uint64, result any) { values <- string(result.(*consul.KVPair).Value) }
	ended := make(chan error, 1)
	go func() { ended <- plan.RunWithConfig(address, &consul.Config{HttpClient: httpClient}) }()
	t.Cleanup(func() {
		plan.Stop()
		assert.NoError(t, <-ended)
	})

	require.Equal(t, "old", receive(t, values))
	return p.start(func() (bool, error) {
		select {
		case value := <-values:
			return assert.Equal(t, "new", value), nil
		case <-p.ctx.Done():
			return false, nil
		}
	})
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(30 * time.Second):
		t.Fatal("nothing arrived in 30 s")
	}
	return value
}

// After its first two errors a plan sleeps for 5 s and for 20 s, so an outage of 6 s blinds it for 25 s.
func TestWatchPlanOutlastsAnAgentsRestart(t *testing.T) {
	t.Parallel()
	c := startCluster(t, localcluster.Config{Product: localcluster.Consul})
	agent, p := c.addAgent(t), newPollers(t)
	c.write(t, "old")
	control, plan := runPlan(t, p, agent.URL, plain), runPlan(t, p, agent.URL, c.httpapi(t, httpapi.Config{}))

	agent.Kill()
	c.write(t, "new")
	time.Sleep(6 * time.Second)
	require.NoError(t, agent.Restart())
	restarted := time.Now()
	p.finish(restarted.Add(25 * time.Second))

	t.Logf("write seen after the restart: plain %s, httpapi %s", seconds(control.after(restarted)), seconds(plan.after(restarted)))
	assert.LessOrEqual(t, plan.after(restarted), within(seenWithin))
	assert.Greater(t, control.after(restarted), within(seenWithin))
}
