package client_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/rpc"
)

// zone is what the name "cluster.test" resolves to.
type zone struct{ addrs atomic.Pointer[[]string] }

func (z *zone) set(addrs ...string) { z.addrs.Store(&addrs) }

func (z *zone) configure(c *client.Config) {
	c.Servers = []string{"Cluster.Test"}
	c.Resolve = func(_ context.Context, host string) (hosts []string, _ error) {
		addrs := z.addrs.Load()
		if addrs == nil || host != "cluster.test" {
			return nil, errors.New("no such host")
		}
		for _, addr := range *addrs {
			host, _, _ := net.SplitHostPort(addr)
			hosts = append(hosts, host)
		}
		return hosts, nil
	}
}

func TestANameThatResolvesOnlyLater(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var z zone
		c := w.client(z.configure)
		_, err := client.Call(t.Context(), c, get, getRequest{})
		assert.ErrorIs(t, err, rpc.ErrUnavailable)
		assert.ErrorContains(t, err, "cluster.test:4647: cannot resolve the name: no such host")

		time.AfterFunc(3*time.Second, func() { z.set(w.Addrs()...) })
		r := timed(t.Context(), c, get, getRequest{})
		assert.NoError(t, r.err)
		assertBetween(t, 3*time.Second, 4*time.Second, r.took)
	})
}

func TestANameIsLookedUpAgainFromTimeToTime(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var z zone
		z.set(w.Addrs()[0])
		req := w.pollFor(15 * time.Minute)
		time.AfterFunc(time.Minute, func() { z.set(w.Addrs()[1]) })

		assertPunctual(t, req, timed(t.Context(), w.client(z.configure), get, req))
		assert.Equal(t, w.Addrs()[1], w.inUse())
	})
}

func TestAResolverThatHangsDoesNotHoldUpAnAddress(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		r := timed(t.Context(), w.client(only("slow.test", w.Leader()), func(c *client.Config) {
			c.Resolve = func(ctx context.Context, _ string) ([]string, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			}
		}), get, getRequest{})

		assert.NoError(t, r.err)
		assert.Equal(t, 250*time.Millisecond, r.took)
	})
}

func TestEveryServerIsReplaced(t *testing.T) {
	ways := map[string]struct {
		configure func(*world, *zone) func(*client.Config)
		follows   bool
	}{
		"discovery": {func(w *world, _ *zone) func(*client.Config) {
			return func(c *client.Config) { c.Servers, c.Discover = w.Addrs()[:1], true }
		}, true},
		"a name":  {func(_ *world, z *zone) func(*client.Config) { return z.configure }, true},
		"neither": {func(w *world, _ *zone) func(*client.Config) { return only(w.Addrs()...) }, false},
	}
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				var z zone
				z.set(w.Addrs()...)
				next := watching(t, w.client(way.configure(w, &z)), getRequest{})
				require.Len(t, next(), 1)

				for range 6 {
					w.Add()
					z.set(w.Addrs()...)
					time.Sleep(10 * time.Second)
					w.Remove(w.Addrs()[0])
					time.Sleep(10 * time.Second)
				}
				w.add("second")

				got := next()
				assert.Equal(t, way.follows, len(got) == 1 && got[0].values == 2, got)
			})
		})
	}
}

func TestLoadSpreadsAgainAfterARollingRestart(t *testing.T) {
	const clients, servers = 100, 5
	inWorldOf(t, clustertest.Config{Servers: servers}, func(t *testing.T, w *world) {
		first := w.Addrs()[0]
		req := w.pollFor(11 * time.Minute)
		var polls []func() result[getReply]
		for range clients {
			c := w.clientOn(first, func(c *client.Config) { c.LeaderCheck, c.KeepAlive = 20*time.Second, time.Minute })
			polls = append(polls, background(t.Context(), c, get, req))
		}
		synctest.Wait()
		require.Equal(t, clients, w.Stats(first).Open)

		time.Sleep(10*time.Minute + time.Second)
		for _, addr := range w.Addrs() {
			assert.LessOrEqual(t, w.Stats(addr).Open, 2*clients/servers, addr)
		}
		for _, wait := range polls {
			assertPunctual(t, req, wait())
		}
		assert.Empty(t, seen(w, &w.retired))
	})
}

func TestSetServersKeepsAConnectionThatIsStillListed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		host, _, _ := net.SplitHostPort(w.Leader())
		c := w.clientOn(w.Leader())

		require.NoError(t, c.SetServers([]string{w.Followers()[0], " " + host + " ", host + ":04647"}))
		assert.ErrorContains(t, c.SetServers(nil), "servers is empty")

		require.NoError(t, timed(t.Context(), c, get, getRequest{}).err)
		assert.Equal(t, 1, w.Stats().Accepted)
	})
}

func TestSetServersRescuesACallThatWaits(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		dead := w.Followers()[0]
		w.Kill(dead)
		c := w.client(only(dead))
		time.AfterFunc(7*time.Second, func() { assert.NoError(t, c.SetServers([]string{w.Leader()})) })

		r := timed(t.Context(), c, get, getRequest{})

		assert.NoError(t, r.err)
		assert.Equal(t, 7*time.Second, r.took)
	})
}

func TestDialsToServersThatStayListedOutlastChangesToTheList(t *testing.T) {
	inWorldOf(t, clustertest.Config{Latency: 400 * time.Millisecond}, func(t *testing.T, w *world) {
		c := w.client(only(w.Addrs()[0]))
		read := background(t.Context(), c, get, getRequest{})
		for i := range 40 {
			require.NoError(t, c.SetServers(w.Addrs()[:1+i%2]))
			time.Sleep(250 * time.Millisecond)
		}

		r := read()
		require.NoError(t, r.err)
		assert.Less(t, r.took, 2*time.Second)
	})
}
