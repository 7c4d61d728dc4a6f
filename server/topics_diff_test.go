package server_test

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/observe"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

type (
	listRow struct {
		Name   string
		Labels map[string]string
	}
	listReply struct {
		query.Meta
		Rows []listRow
	}
)

var getList = rpc.Query[keyRequest, listReply]("Test.List")

// listService is one list on three replicas, each of which sends a Meta of its own.
type listService struct {
	*clustertest.Cluster
	t        *testing.T
	received atomic.Int64 // bytes, by all clients

	mu       sync.Mutex
	list     listReply
	replicas []*server.Topics[string]
}

func newRow(n int) listRow {
	return listRow{fmt.Sprintf("row-%040d", n), map[string]string{"a": strings.Repeat("a", 40), "b": fmt.Sprint(n), "c": ""}}
}

func newListService(t *testing.T, rows int) *listService {
	s := &listService{t: t, list: listReply{Meta: query.Meta{Index: 2}}}
	for i := range rows {
		s.list.Rows = append(s.list.Rows, newRow(i))
	}
	return s
}

func withList(t *testing.T, rows int, test func(*testing.T, *listService)) {
	wiretest.Bubble(t, func(t *testing.T) {
		s := newListService(t, rows)
		s.Cluster = clustertest.New(t, clustertest.Config{NewServer: func(context.Context) (*server.Server, error) {
			srv, err := server.New(server.Config{})
			s.mount(srv)
			return srv, err
		}})
		test(t, s)
	})
}

func (s *listService) mount(srv *server.Server) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lastContact := time.Duration(1) << (len(s.replicas) * 9 % 60)
	keyOf := func(_ context.Context, req *keyRequest) (string, error) { return req.Key, nil }
	s.replicas = append(s.replicas, server.HandleTopics(srv, getList, keyOf, func(context.Context, string) (*listReply, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return &listReply{query.Meta{Index: s.list.Index, LastContact: lastContact}, s.list.Rows}, nil
	}))
}

// set changes the rows. It returns them, and wakes nobody unless the index moves too.
func (s *listService) set(moveIndex bool, edit func([]listRow) []listRow) []listRow {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.list.Rows = edit(slices.Clone(s.list.Rows)); moveIndex {
		s.list.Index++
		for _, topics := range s.replicas {
			topics.WakeAll()
		}
	}
	return s.list.Rows
}

func (s *listService) change(at, to int) {
	s.set(true, func(rows []listRow) []listRow { rows[at] = newRow(to); return rows })
}

type countingConn struct {
	net.Conn
	bytes *atomic.Int64
}

func (c countingConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.bytes.Add(int64(n))
	return n, err
}

// watcher keeps the last state of a watch that runs until the test ends.
type watcher struct {
	client *client.Client
	rows   atomic.Pointer[[]listRow]
	err    atomic.Pointer[error]
}

func (s *listService) watch(adjust func(*client.Config), opts ...client.WatchOption) *watcher {
	w := &watcher{client: s.Client(func(config *client.Config) {
		dial := config.Dial
		config.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dial(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return countingConn{conn, &s.received}, nil
		}
		adjust(config)
	})}
	go w.follow(client.Watch(s.t.Context(), w.client, getList, keyRequest{}, opts...))
	synctest.Wait()
	return w
}

func (w *watcher) follow(updates iter.Seq2[client.Update[listReply], error]) {
	for update, err := range updates {
		if err != nil {
			w.err.Store(&err)
		} else {
			w.rows.Store(&update.Reply.Rows)
		}
	}
}

func (s *listService) on(servers ...int) func(*client.Config) {
	return func(config *client.Config) {
		config.Servers = nil
		for _, i := range servers {
			config.Servers = append(config.Servers, s.Addrs()[i])
		}
	}
}

// bytesFor returns what clients receive during work and the wait after it. By then w must have the list.
func (s *listService) bytesFor(w *watcher, wait time.Duration, work func()) int64 {
	s.t.Helper()
	before := s.received.Load()
	work()
	time.Sleep(wait)
	synctest.Wait()
	require.Nil(s.t, w.err.Load())
	require.True(s.t, assert.ObjectsAreEqual(s.set(false, slices.Clip), *w.rows.Load()), "the watch has another state")
	return s.received.Load() - before
}

const (
	listRows  = 2000
	listBytes = listRows * 110 // at least
)

func TestAWatchIsSentOnlyTheDifference(t *testing.T) {
	withList(t, listRows, func(t *testing.T, s *listService) {
		w := s.watch(s.on(0), client.MinInterval(10*time.Second))
		require.Greater(t, s.received.Load(), int64(listBytes))

		for i := range 2 {
			assert.Less(t, s.bytesFor(w, 0, func() { s.change(i, -i) }), int64(400), "parked")
		}
		assert.Less(t, s.bytesFor(w, 11*time.Second, func() { s.change(5, -5); s.change(1500, -6) }), int64(600), "late")
		assert.Less(t, s.bytesFor(w, time.Hour, func() {}), int64(listBytes/2), "an hour of polls that end with nothing new")
		assert.Less(t, s.bytesFor(w, 0, func() { s.change(7, -7) }), int64(400), "after that hour")
		assert.Less(t, s.bytesFor(w, 6*time.Minute, func() {
			s.set(false, func(rows []listRow) []listRow { return rows[1:] })
		}), int64(listBytes/10), "with no wake, when the wait ends (rule 18)")
	})
}

func TestAnotherReplicaKnowsTheSameContentsUnderAnotherMeta(t *testing.T) {
	withList(t, listRows, func(t *testing.T, s *listService) {
		s.Kill(s.Addrs()[1])
		w := s.watch(s.on(0, 1))
		time.Sleep(time.Second)
		s.Restart(s.Addrs()[1])
		assert.Less(t, s.bytesFor(w, 5*time.Second, func() { s.Kill(s.Addrs()[0]) }), int64(2000))
		assert.Less(t, s.bytesFor(w, 0, func() { s.change(1, -1) }), int64(400))
	})
}

func TestALostBaseCostsOneWholeReplyAndNoError(t *testing.T) {
	withList(t, listRows, func(t *testing.T, s *listService) {
		w := s.watch(s.on(0))
		assert.Greater(t, s.bytesFor(w, 5*time.Second, func() {
			s.Kill(s.Addrs()[0])
			s.change(1, -1)
			s.Restart(s.Addrs()[0])
		}), int64(listBytes))
		assert.Less(t, s.bytesFor(w, 0, func() { s.change(2, -2) }), int64(400))
	})
}

func TestTheLimitOnRepliesAppliesToTheRebuiltOne(t *testing.T) {
	withList(t, listRows, func(t *testing.T, s *listService) {
		w := s.watch(func(config *client.Config) { config.MaxReplyBytes = listBytes * 3 / 2 })
		require.Nil(t, w.err.Load())
		s.set(true, func(rows []listRow) []listRow { return slices.Concat(rows, rows) })
		time.Sleep(time.Minute)
		require.NotNil(t, w.err.Load())
		assert.ErrorIs(t, *w.err.Load(), rpc.ErrTooLarge)
	})
}

func TestEveryStateIsThatOfAPlainReadThroughEditsAndFaults(t *testing.T) {
	for seed := range uint64(8) {
		withList(t, 150, func(t *testing.T, s *listService) {
			random := rand.New(rand.NewPCG(seed, 0))
			watchers := []*watcher{s.watch(s.on(0, 1, 2)), s.watch(s.on(0, 1, 2), client.ReuseRows()),
				s.watch(s.on(0, 1, 2), client.ReuseRows(), client.MinInterval(time.Second))}
			edit := func(rows []listRow) []listRow {
				at, n := random.IntN(len(rows)+1), random.IntN(4)
				switch random.IntN(5) {
				case 0:
					return slices.Delete(rows, at, min(at+n*n, len(rows)))
				case 1:
					return slices.Concat(rows[at:], rows[:at])
				case 2:
					return slices.Insert(rows, at, rows[:min(n, len(rows))]...)
				}
				return slices.Replace(rows, at, min(at+1, len(rows)), newRow(random.IntN(100)), newRow(random.IntN(100)))
			}
			for step := range 60 {
				switch victim := s.Addrs()[random.IntN(3)]; random.IntN(12) {
				case 0:
					s.Kill(victim)
					s.set(true, edit)
					s.Restart(victim)
				case 1:
					s.Disconnect(victim)
				case 2:
					s.set(false, edit)
					time.Sleep(6 * time.Minute)
				default:
					for range 1 + random.IntN(5) {
						s.set(true, edit)
						time.Sleep(time.Duration(random.IntN(80)) * time.Millisecond)
					}
				}
				time.Sleep(3 * time.Second)
				plain, err := client.Call(t.Context(), watchers[0].client, getList, keyRequest{})
				require.NoError(t, err)
				for i, w := range watchers {
					require.Nil(t, w.err.Load())
					require.Equal(t, plain.Rows, *w.rows.Load(), "seed %d, step %d, watcher %d", seed, step, i)
				}
			}
		})
	}
}

// The heap holds both ends. Each row is replaced some thirty times.
func TestMemoryStaysFlatOverTenThousandUpdates(t *testing.T) {
	const rows = 300
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		s, w := newListService(t, rows), new(watcher)
		s.mount(f.Server)
		go w.follow(client.Watch(t.Context(), f.client(), getList, keyRequest{}, client.ReuseRows()))
		random, updates := rand.New(rand.NewPCG(1, 0)), 10_000
		if testing.Short() {
			updates = 1000
		}
		var before int64
		for i := range updates {
			if i == 100 { // the server has as many outlines as it keeps
				before = observe.LiveBytes()
			}
			s.change(random.IntN(rows), rows+i)
			time.Sleep(101 * time.Millisecond)
		}
		s.bytesFor(w, 0, func() {})
		assert.Less(t, observe.LiveBytes()-before, int64(200<<10))
	})
}

func TestAServerKeepsOldRepliesWithinItsBudgetAndTime(t *testing.T) {
	withTopics(t, func(t *testing.T, k *keyed) {
		k.suffix = strings.Repeat("x", 4<<20)
		before := observe.LiveBytes()
		for i := range 30 {
			_, err := client.Call(t.Context(), k.client, getKey, keyRequest{query.Options{MinQueryIndex: 1}, fmt.Sprint(i)})
			require.NoError(t, err)
		}
		assert.InDelta(t, 40<<20, observe.LiveBytes()-before, 24<<20)
		time.Sleep(61 * time.Second)
		assert.Less(t, observe.LiveBytes()-before, int64(4<<20))
	})
}
