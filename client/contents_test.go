package client_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

type labelsReply struct {
	query.Meta
	Labels map[string]int
}

var (
	labels     = rpc.Query[getRequest, labelsReply]("Log.Labels")
	tenSeconds = getRequest{Options: query.Options{MaxQueryTime: 10 * time.Second}}
)

// serveLabels answers with as many labels as size says, at the index of the world's table.
func serveLabels(w *world, size func(*getRequest) int) {
	type reply struct {
		labelsReply
		Undeclared time.Time
	}
	clustertest.HandleQuery(w.values, rpc.Query[getRequest, reply](labels.Name()), func(_ []string, req *getRequest) (*reply, error) {
		r := &reply{labelsReply{Labels: map[string]int{}}, time.Now()}
		for i := range size(req) {
			r.Labels[fmt.Sprint(i)] = i
		}
		return r, nil
	})
}

// sizesSeen returns the size of each update that a watch yields in two minutes.
func sizesSeen(w *world, req getRequest, opts ...client.WatchOption) (sizes []int) {
	ctx, cancel := context.WithTimeout(w.t.Context(), 2*time.Minute)
	defer cancel()
	for u, err := range client.Watch(ctx, w.clientOn(w.Followers()[0]), labels, req, opts...) {
		require.NoError(w.t, err)
		sizes = append(sizes, len(u.Reply.Labels))
		clear(u.Reply.Labels) // the reply is the consumer's
	}
	return sizes
}

func TestAWatchYieldsNewContentsAtTheSameIndexAndNothingElse(t *testing.T) {
	eitherWay(t, func(t *testing.T, w *world, req getRequest) {
		var size atomic.Int32
		size.Store(30)
		serveLabels(w, func(*getRequest) int { return int(size.Load()) })
		time.AfterFunc(25*time.Second, func() { size.Store(40) })
		time.AfterFunc(55*time.Second, func() { size.Store(0) })
		req.MaxQueryTime = 10 * time.Second

		assert.Equal(t, []int{30, 40, 0}, sizesSeen(w, req))
	})
}

func TestOtherContentsFromAStaleReadNeedTheLeadersWord(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		start := time.Now()
		serveLabels(w, func(req *getRequest) int {
			if req.AllowStale && time.Since(start) > 25*time.Second {
				return 1
			}
			return 2
		})
		assert.Equal(t, []int{2}, sizesSeen(w, stale(tenSeconds)))
	})
}

func TestOnlyChangesLeavesOutUpdatesWithTheSameContents(t *testing.T) {
	for want, option := range map[int]client.WatchOption{12: nil, 2: client.OnlyChanges()} {
		inWorld(t, func(t *testing.T, w *world) {
			var size atomic.Int32
			serveLabels(w, func(*getRequest) int { return int(size.Load()) })
			for i := range time.Duration(10) {
				time.AfterFunc((i+1)*time.Second, func() { w.add("unrelated") })
			}
			time.AfterFunc(time.Minute, func() { size.Store(1); w.add("related") })

			assert.Len(t, sizesSeen(w, getRequest{}, option), want)
		})
	}
}

func TestStartFromLeaderSkipsTheOldStateOfAFollower(t *testing.T) {
	for want, option := range map[int]client.WatchOption{1: nil, 2: client.StartFromLeader()} {
		inWorld(t, func(t *testing.T, w *world) {
			behind := w.Followers()[0]
			c := w.clientOn(behind)
			w.Lag(behind)
			w.add("second")

			got := watching(t, c, stale(getRequest{}), option)()

			require.Len(t, got, 1)
			assert.Equal(t, want, got[0].values)
			requests := w.Requests(get)
			assert.True(t, requests[len(requests)-1].AllowStale, "its polls are stale as before")
		})
	}
}

func TestEveryOnConfirmRuns(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var order []int
		note := func(i int) client.WatchOption { return client.OnConfirm(func(time.Time) { order = append(order, i) }) }
		for range client.Watch(t.Context(), w.client(), get, getRequest{}, note(1), client.OnConfirm(nil), note(2)) {
			break
		}
		assert.Equal(t, []int{1, 2}, order)
	})
}

func TestAQueryThatWakesWithItsOldListIsReadAgain(t *testing.T) {
	for name, want := range map[string]int{"Job.Allocations": 0, "Job.Other": 1} {
		inWorld(t, func(t *testing.T, w *world) {
			method := rpc.Query[getRequest, getReply](name)
			clustertest.HandleQuery(w.values, method, func(values []string, req *getRequest) (*getReply, error) {
				if req.MinQueryIndex > 0 {
					values = []string{"old"}
				}
				return &getReply{Values: values}, nil
			})
			time.AfterFunc(time.Second, func() { w.values.Set(nil) })

			r := timed(t.Context(), w.client(), method, w.pollFor(time.Minute))

			require.NoError(t, r.err)
			assert.Len(t, r.reply.Values, want)
			assert.Equal(t, time.Second, r.took)
		})
	}
}
