package clustertest_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

type fatalRecorder struct {
	*testing.T
	message string
}

func (r *fatalRecorder) Fatalf(format string, args ...any) { r.message = fmt.Sprintf(format, args...) }

func TestBadConfigNamesTheField(t *testing.T) {
	for field, cfg := range map[string]clustertest.Config{
		"Servers": {Servers: -1}, "Latency": {Latency: -1}, "Election": {Election: -1}, "MaxWait": {MaxWait: -1}, "Dialect": {Dialect: 7},
	} {
		r := &fatalRecorder{T: t}
		assert.Nil(t, clustertest.New(r, cfg))
		assert.Contains(t, r.message, "Config."+field)
	}
}

func TestMisusePanicsAndLeavesTheClusterUsable(t *testing.T) {
	inBubble(t, clustertest.Config{}, func(t *testing.T, c *jobCluster) {
		assert.PanicsWithValue(t, `clustertest: no server has the address ""`, func() { c.Kill(c.Leader(), "") })
		assert.Panics(t, func() { c.SkipTo(1) })
		assert.Panics(t, func() { clustertest.Handle(c.Cluster, registerJob, nil) })
		c.Restart(c.Followers()...)
		assert.NoError(t, soon(t, c.connect(c.Leader()).register("a")).err)
	})
}

func TestRecord(t *testing.T) {
	inBubble(t, clustertest.Config{Latency: time.Second, MaxWait: 16 * time.Second}, func(t *testing.T, c *jobCluster) {
		addr, start := c.Followers()[0], time.Now()
		p := c.connect(addr)
		forwarded := p.poll(7, time.Minute, consistent)
		time.Sleep(2 * time.Second)
		assert.Equal(t, clustertest.Stats{Accepted: 1, Open: 1, Parked: 1}, c.Stats(addr))
		assert.Zero(t, c.Stats(c.Leader()))

		assert.Equal(t, 2*time.Second, p.list(stale).took)
		assert.InDelta(t, 18.5, (<-forwarded).took.Seconds(), 0.5, "MaxWait, jitter and a round trip")

		assert.Equal(t, []clustertest.Request{
			{Server: addr, Time: start.Add(time.Second), Wait: time.Minute, MinQueryIndex: 7},
			{Server: addr, Time: start.Add(3 * time.Second), AllowStale: true},
		}, c.Requests(listJobs))
		assert.Empty(t, c.Requests(registerJob))
		assert.Zero(t, c.Stats().Parked)
	})
}

func TestRecordKeepsTheLatest(t *testing.T) {
	inBubble(t, clustertest.Config{Servers: 1}, func(t *testing.T, c *jobCluster) {
		c.SkipTo(20_000)
		c.jobs.Set(nil)
		p := c.connect(c.Leader())
		for index := range uint64(10_005) {
			require.NoError(t, (<-p.poll(index, time.Second, stale)).err)
		}
		requests := c.Requests(listJobs)
		require.Len(t, requests, 10_000)
		assert.EqualValues(t, 5, requests[0].MinQueryIndex)
	})
}

func TestQueryIndexIsItsTablesUnlessTheHandlerSetsOne(t *testing.T) {
	inBubble(t, clustertest.Config{}, func(t *testing.T, c *jobCluster) {
		other := clustertest.NewTable(c.Cluster, uint64(0))
		clustertest.HandleQuery(other, rpc.Query[listRequest, listReply]("Other.Get"), func(index uint64, _ *listRequest) (*listReply, error) {
			return &listReply{Meta: query.Meta{Index: index}}, nil
		})
		p := c.connect(c.Leader())
		parked := p.poll(c.jobs.Set(nil), time.Hour, stale)

		assert.EqualValues(t, 3, other.Set(2))

		silent(t, time.Second, parked)
		assert.EqualValues(t, 2, soon(t, send[listReply](p, "Other.Get", listRequest{})).reply.Index)
	})
}

func TestHandlerCanKillItsOwnServer(t *testing.T) {
	inBubble(t, clustertest.Config{}, func(t *testing.T, c *jobCluster) {
		clustertest.Handle(c.Cluster, rpc.Read[listRequest, string]("Server.Quit"), func(ctx context.Context, _ *listRequest) (*string, error) {
			c.Kill(clustertest.ServerOf(ctx))
			return new("gone"), nil
		})
		assert.Error(t, soon(t, send[string](c.connect(c.Leader()), "Server.Quit", listRequest{})).err)
		assert.Empty(t, c.Leader())
	})
}

func TestStreamFollowsItsServer(t *testing.T) {
	inBubble(t, clustertest.Config{Servers: 1}, func(t *testing.T, c *jobCluster) {
		events := rpc.Stream[listRequest, []string]("Job.Stream")
		clustertest.HandleStream(c.Cluster, events, func(ctx context.Context, _ *listRequest, send func(*[]string) error) error {
			for _, ids := range c.jobs.Follow(ctx) {
				if err := send(&ids); err != nil {
					return err
				}
			}
			return nil
		})
		c.jobs.Set([]string{"a"})
		frames := make(chan []string, 10)
		go func() {
			sub := client.Subscription[listRequest, []string]{Request: func() listRequest { return listRequest{} }}
			for m, err := range client.Subscribe(t.Context(), c.Client(), events, sub) {
				if err == nil {
					frames <- *m.Frame
				}
			}
		}()
		assert.Equal(t, []string{"a"}, soon(t, frames))

		c.Lag()
		c.jobs.Set([]string{"b"})
		synctest.Wait()
		assert.Empty(t, frames)

		c.Heal()
		assert.Equal(t, []string{"b"}, soon(t, frames))
	})
}

func TestAbandonedPoll(t *testing.T) {
	for keep, parked := range map[bool]int{false: 0, true: 1} {
		inBubble(t, clustertest.Config{KeepAbandoned: keep}, func(t *testing.T, c *jobCluster) {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			_, err := client.Call(ctx, c.Client(), listJobs, listRequest{Options: query.Options{MinQueryIndex: 1}})
			require.ErrorIs(t, err, context.Canceled)

			time.Sleep(time.Minute)
			assert.Equal(t, parked, c.Stats().Parked)
			time.Sleep(5 * time.Minute)
			assert.Zero(t, c.Stats().Parked)
		})
	}
}
