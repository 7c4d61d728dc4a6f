package server_test

import (
	"context"
	"errors"
	"sync"
	"testing"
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

// This file is the service that docs/server.md builds.

type (
	CountRequest struct {
		query.Options
		Name string
	}
	CountReply struct {
		query.Meta
		Count int
	}
	AddRequest struct {
		query.NoWait
		Name string
	}
)

var (
	Count     = rpc.Query[CountRequest, CountReply]("Counter.Get")
	Add       = rpc.Idempotent[AddRequest, int]("Counter.Add")
	ErrNoName = rpc.NewCode("no_name")
)

// store stands for a database that all replicas share.
type store struct {
	mu        sync.Mutex
	index     server.Index
	counters  map[string]CountReply
	done      map[string]int // the reply to each request ID
	followers []func(name string, counter CountReply)
}

func newStore() *store { return &store{counters: map[string]CountReply{}, done: map[string]int{}} }

func (s *store) add(requestID, name string) int {
	s.mu.Lock() // one transaction
	defer s.mu.Unlock()
	if count, ok := s.done[requestID]; ok {
		return count
	}
	counter := CountReply{query.Meta{Index: s.index.Next()}, s.counters[name].Count + 1}
	s.counters[name], s.done[requestID] = counter, counter.Count
	for _, apply := range s.followers {
		apply(name, counter)
	}
	return counter.Count
}

// follow gives apply the present counters, and then each change.
func (s *store) follow(apply func(string, CountReply)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, counter := range s.counters {
		apply(name, counter)
	}
	s.followers = append(s.followers, apply)
}

func newReplica(db *store, interceptors ...server.Interceptor) (*server.Server, error) {
	s, err := server.New(server.Config{Interceptors: interceptors})
	if err != nil {
		return nil, err
	}
	var (
		counters sync.Map     // this replica's copy
		applied  server.Index // how far that copy has come
	)
	keyOf := func(ctx context.Context, req *CountRequest) (string, error) {
		if req.AllowStale {
			return req.Name, nil
		}
		return req.Name, applied.Await(ctx, db.index.Load())
	}
	read := func(_ context.Context, name string) (*CountReply, error) {
		if counter, ok := counters.Load(name); ok {
			return new(counter.(CountReply)), nil
		}
		return &CountReply{Meta: query.Meta{Index: 1}}, nil
	}
	topics := server.HandleTopics(s, Count, keyOf, read)
	db.follow(func(name string, counter CountReply) {
		counters.Store(name, counter)
		applied.Set(max(applied.Load(), counter.Index))
		topics.Wake(name)
	})

	server.Handle(s, Add, func(ctx context.Context, req *AddRequest) (*int, error) {
		id := server.RequestID(ctx)
		switch {
		case req.Name == "":
			return nil, server.Refuse(ErrNoName)
		case id == "":
			return nil, server.Refuse(errors.New("declare Counter.Add with rpc.Idempotent"))
		}
		return new(db.add(id, req.Name)), nil
	})
	return s, nil
}

func onlyAdminsWrite(ctx context.Context, call server.CallInfo, next func(context.Context) error) error {
	if call.Kind == rpc.KindRead || call.Kind == rpc.KindQuery {
		return next(ctx)
	}
	peer := server.PeerOf(ctx).TLS
	if peer == nil || len(peer.VerifiedChains) == 0 || peer.VerifiedChains[0][0].VerifyHostname("admin.example") != nil {
		return rpc.ErrPermissionDenied
	}
	return next(ctx)
}

func TestTheServiceRefusesAWriterWithoutACertificate(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		db := newStore()
		c := clustertest.New(t, clustertest.Config{NewServer: func(context.Context) (*server.Server, error) {
			return newReplica(db, onlyAdminsWrite)
		}}).Client()

		_, err := client.Call(t.Context(), c, Add, AddRequest{Name: "visits"})
		assert.ErrorIs(t, err, rpc.ErrPermissionDenied)
		assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
		reply, err := client.Call(t.Context(), c, Count, CountRequest{Name: "visits"})
		require.NoError(t, err)
		assert.Zero(t, reply.Count)
	})
}

func TestIncrementsUnderKillsAndLostRepliesApplyExactlyOnce(t *testing.T) {
	const callers = 10
	for _, control := range []bool{false, true} {
		increments := 10_000
		if control || testing.Short() {
			increments = 1000
		}
		wiretest.Bubble(t, func(t *testing.T) {
			db := newStore()
			cluster := clustertest.New(t, clustertest.Config{Latency: time.Millisecond, NewServer: func(context.Context) (*server.Server, error) {
				return newReplica(db)
			}})
			c := cluster.Client()
			watched := make(chan int, 1)
			var running sync.WaitGroup
			running.Go(func() {
				for update, err := range client.Watch(t.Context(), c, Count, CountRequest{Name: "visits"}) {
					if err == nil && (update.Reset || update.Reply.Count >= increments) {
						watched <- update.Reply.Count
						return
					}
				}
			})
			for range callers {
				running.Go(func() {
					for range increments / callers {
						_, err := client.Call(t.Context(), c, Add, AddRequest{Name: "visits"})
						assert.NoError(t, err)
					}
				})
			}
			if control {
				db.follow(func(string, CountReply) { clear(db.done) }) // a store that does not record the ID
			}
			faults := 0
			for ; len(watched) == 0; time.Sleep(time.Millisecond) {
				if int(db.index.Load()) < 100*faults+50 {
					continue
				}
				if faults++; faults%2 == 0 {
					cluster.LoseReply()
				} else {
					requests := cluster.Requests(Add)
					inUse := requests[len(requests)-1].Server
					cluster.Kill(inUse)
					cluster.Restart(inUse)
				}
			}
			running.Wait()

			reply, err := client.Call(t.Context(), c, Count, CountRequest{Name: "visits"})
			require.NoError(t, err)
			t.Logf("%d increments, %d faults: the count is %d", increments, faults, reply.Count)
			if control {
				assert.Greater(t, reply.Count, increments)
			} else {
				assert.Equal(t, increments, reply.Count)
				assert.Equal(t, increments, <-watched)
			}
		})
	}
}
