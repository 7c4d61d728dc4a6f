package server_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

// replicas is a service with no leader. Each server has a copy of the store's index.
type replicas struct {
	*clustertest.Cluster
	store   server.Index
	servers map[string]*server.Server
	copies  map[string]*server.Index
}

func withReplicas(t *testing.T, awaitsStore bool, test func(*testing.T, *replicas)) {
	wiretest.Bubble(t, func(t *testing.T) {
		r := &replicas{servers: map[string]*server.Server{}, copies: map[string]*server.Index{}}
		r.Cluster = clustertest.New(t, clustertest.Config{NewServer: func(ctx context.Context) (*server.Server, error) {
			s, err := server.New(server.Config{})
			own := new(server.Index)
			r.servers[clustertest.ServerOf(ctx)], r.copies[clustertest.ServerOf(ctx)] = s, own
			server.Handle(s, poll, func(ctx context.Context, req *pollRequest) (*pollReply, error) {
				if awaitsStore && !req.AllowStale {
					if err := own.Await(ctx, r.store.Load()); err != nil {
						return nil, err
					}
				}
				return server.Block(ctx, req.Options, own, func() (*pollReply, error) { return nil, nil })
			})
			return s, err
		}})
		test(t, r)
	})
}

func (r *replicas) write(reaching ...string) {
	index := r.store.Next()
	for _, addr := range reaching {
		r.copies[addr].Set(index)
	}
}

func (r *replicas) inUse() string {
	synctest.Wait()
	requests := r.Requests(poll)
	return requests[len(requests)-1].Server
}

func TestAPollLeavesAReplicaThatIsNotServingAndKeepsItsDeadline(t *testing.T) {
	withReplicas(t, false, func(t *testing.T, r *replicas) {
		start := time.Now()
		ended := background(t.Context(), r.Client(), poll, pollRequest{query.Options{MinQueryIndex: 1, MaxQueryTime: time.Minute}})
		time.Sleep(10 * time.Second)

		left := r.inUse()
		r.servers[left].SetServing(false)

		assert.NotEqual(t, left, r.inUse())
		assert.Zero(t, r.Stats(left).Parked)
		require.NoError(t, <-ended)
		assert.InDelta(t, time.Minute, time.Since(start), float64(50*time.Millisecond))
	})
}

func TestAReplicaThatIsNotServingConfirmsNothingUntilItServesAgain(t *testing.T) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		var fresh client.Freshness
		var events []error
		c := f.client()
		go func() {
			for _, err := range client.Watch(t.Context(), c, poll, pollRequest{}, client.TrackFreshness(&fresh)) {
				events = append(events, err)
			}
		}()
		time.Sleep(time.Minute)
		require.LessOrEqual(t, time.Since(fresh.At()), time.Second)

		f.SetServing(false)
		stopped := time.Now()
		err := <-background(t.Context(), f.client(), echo, echoRequest{})

		assert.ErrorContains(t, err, "is not serving")
		assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
		assert.False(t, fresh.At().After(stopped))
		time.Sleep(time.Second) // the watch makes a last try after Grace
		synctest.Wait()
		assert.ErrorIs(t, events[len(events)-1], rpc.ErrUnavailable)

		f.SetServing(true)
		time.Sleep(2 * time.Second)
		synctest.Wait()
		assert.NoError(t, events[len(events)-1])
		f.assertEchoes(c)
	})
}

func TestAWatchDoesNotGoBackwardsOnAReplicaThatSaysItIsBehind(t *testing.T) {
	for _, awaitsStore := range []bool{true, false} { // the second is the control
		withReplicas(t, awaitsStore, func(t *testing.T, r *replicas) {
			first, behind, other := r.Addrs()[0], r.Addrs()[1], r.Addrs()[2]
			r.write(first, behind, other)
			r.write(first, other)
			c := r.Client(func(c *client.Config) { c.Servers = []string{first} })
			time.AfterFunc(time.Second, func() { assert.NoError(t, c.SetServers([]string{behind})) })
			time.AfterFunc(1100*time.Millisecond, func() { assert.NoError(t, c.SetServers([]string{behind, other})) })
			time.AfterFunc(5*time.Second, func() { r.write(first, other) })
			ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
			defer cancel()
			var indexes []uint64

			for update, err := range client.Watch(ctx, c, poll, pollRequest{}) {
				require.NoError(t, err)
				indexes = append(indexes, update.Reply.Index)
			}

			assert.Equal(t, map[bool][]uint64{true: {3, 4}, false: {3, 2}}[awaitsStore], indexes)
		})
	}
}

func TestAwaitReturnsWhenTheReplicaCatchesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var index server.Index
		time.AfterFunc(100*time.Millisecond, func() { index.Set(4) })
		time.AfterFunc(200*time.Millisecond, func() { index.Set(5) })
		start := time.Now()

		require.NoError(t, index.Await(t.Context(), 5))
		assert.Equal(t, 200*time.Millisecond, time.Since(start))
		assert.Equal(t, server.ErrBehind, index.Await(t.Context(), 6))
	})
}

func TestAHandlerThatWaitsOnItsOwnStoreHearsOfAShutdown(t *testing.T) {
	for _, listens := range []bool{true, false} { // the second is the control
		withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
			server.Handle(f.Server, add, func(ctx context.Context, _ *addRequest) (*int, error) {
				if listens {
					var stop context.CancelFunc
					ctx, stop = server.UntilShutdown(ctx)
					defer stop()
				}
				<-ctx.Done()
				return nil, ctx.Err()
			})
			ended := background(t.Context(), f.client(), add, addRequest{})
			synctest.Wait()
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			defer cancel()

			assert.Equal(t, listens, f.Shutdown(ctx) == nil)

			err := <-ended
			assert.True(t, errors.Is(err, rpc.ErrUnavailable) && rpc.OutcomeOf(err) == rpc.Unknown, "%v", err)
		})
	}
}
