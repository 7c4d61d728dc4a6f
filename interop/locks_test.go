package interop_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/localcluster"
)

// contest is a lock, or a semaphore of one, with a holder on the agent that fails and a rival on another.
type contest struct {
	semaphore bool
	retries   int // MonitorRetries
	addresses int // that httpapi is given; 0 for the plain client

	told, taken *outcome
}

func (c *contest) String() string {
	kind := map[bool]string{false: "lock", true: "semaphore"}[c.semaphore]
	client := []string{"plain", "httpapi", "httpapi-with-both-agents"}[c.addresses]
	return fmt.Sprintf("%s/%s/%d-retries", kind, client, c.retries)
}

// acquire returns a channel that is closed when the holder learns of its loss, or nil if stop came first.
func (c *contest) acquire(client *consul.Client, stop <-chan struct{}) (<-chan struct{}, error) {
	if c.semaphore {
		s, err := client.SemaphoreOpts(&consul.SemaphoreOptions{Prefix: c.String(), Limit: 1, MonitorRetries: c.retries})
		if err != nil {
			return nil, err
		}
		return s.Acquire(stop)
	}
	l, err := client.LockOpts(&consul.LockOptions{Key: c.String(), MonitorRetries: c.retries, LockWaitTime: time.Second})
	if err != nil {
		return nil, err
	}
	return l.Lock(stop)
}

func (c *contest) begin(t *testing.T, p *pollers, holder, rival *consul.Client) {
	lost, err := c.acquire(holder, nil)
	require.NoError(t, err)
	c.told = p.start(func() (bool, error) {
		select {
		case <-lost:
			return true, nil
		case <-p.ctx.Done():
			return false, nil
		}
	})
	c.taken = p.start(func() (bool, error) {
		held, err := c.acquire(rival, p.ctx.Done())
		return held != nil, err
	})
}

func TestHolderOfALockHearsOfItsAgentsFailure(t *testing.T) {
	t.Parallel()
	t.Run("killed", func(t *testing.T) { testLocks(t, false) })
	t.Run("frozen", func(t *testing.T) { testLocks(t, true) })
}

func testLocks(t *testing.T, freeze bool) {
	t.Parallel()
	c := startCluster(t, localcluster.Config{Product: localcluster.Consul})
	own, other := c.addAgent(t), c.addAgent(t)
	p := newPollers(t)
	var contests []*contest
	for _, semaphore := range []bool{false, true} {
		for _, retries := range []int{0, 3} {
			for addresses := range 3 {
				var httpClient *http.Client
				if addresses > 0 {
					httpClient = c.httpapi(t, httpapi.Config{Servers: urls(own, other)[:addresses]})
				}
				one := &contest{semaphore: semaphore, retries: retries, addresses: addresses}
				one.begin(t, p, c.consul(t, own.URL, httpClient), c.consul(t, other.URL, plain))
				contests = append(contests, one)
			}
		}
	}

	time.Sleep(4 * time.Second) // longer than KeepAlive, so that a false alarm would show
	failed := time.Now()
	if freeze {
		require.NoError(t, own.Freeze())
	} else {
		own.Kill()
	}
	p.finish(failed.Add(35 * time.Second))

	for _, one := range contests {
		told, taken := one.told.after(failed), one.taken.after(failed)
		t.Logf("%s: holder told after %s, rival has it after %s", one, seconds(told), seconds(taken))
		assert.Positive(t, told, "%s: told of a loss before the fault", one)
		assert.Less(t, taken, never, "%s: the rival never has it", one)
		one.check(t, freeze, told, taken)
	}
}

// Gossip ends the session about 5 s after the fault. A lock then stays free for its delay of 15 s, but a semaphore has none.
func (c *contest) check(t *testing.T, frozen bool, told, taken time.Duration) {
	name := c.String()
	switch {
	case c.addresses == 0 && frozen:
		assert.Equal(t, never, told, "%s: the control was told", name)
		return
	case c.addresses > 0 && c.retries == 0:
		assert.LessOrEqual(t, told, within(3*time.Second), name)
	case c.addresses > 0:
		assert.LessOrEqual(t, told, within(10*time.Second), name)
	}
	switch {
	case c.semaphore && c.retries > 0:
		// Three retries take 6 s, with or without httpapi, which is longer than gossip takes.
	default:
		assert.Less(t, told, taken, "%s: both believe that they hold it", name)
	}
}
