package workload

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/server"
)

// FirstIndex is the index of a new Store.
const FirstIndex = 1_000_000

// Store is the one handler behind every server, so that they differ only in transport and encoding.
type Store struct {
	List *nomad.AllocationListReply
	mu   sync.Mutex // guards List, once it is edited

	values     map[string]string
	index      server.Index
	onWrite    atomic.Pointer[func()]
	parked     atomic.Int64
	lastParked atomic.Int64 // Unix nanoseconds
}

// NewStore holds all Items, and a list of the given length.
func NewStore(rows int) *Store {
	s := &Store{List: List(rows), values: make(map[string]string)}
	for _, item := range Items {
		s.values[item.Key] = item.Value
	}
	s.values[Large.Key] = Large.Value
	s.index.Set(FirstIndex)
	return s
}

// Get answers a read at once, and a poll after the next Write.
func (s *Store) Get(ctx context.Context, req *Request) (*Reply, error) {
	if req.MinQueryIndex > 0 {
		s.NoteParked()
		defer s.parked.Add(-1)
	}
	return server.Block(ctx, req.Options, &s.index, func() (*Reply, error) {
		value, ok := s.values[req.Key]
		if !ok || req.AuthToken != token {
			return nil, fmt.Errorf("wrong request for %q", req.Key)
		}
		return &Reply{Meta: query.Meta{KnownLeader: true}, Key: req.Key, Value: value}, nil
	})
}

// Write wakes every poll.
func (s *Store) Write() {
	s.index.Next()
	if wake := s.onWrite.Load(); wake != nil {
		(*wake)()
	}
}

// OnWrite is for a server that parks polls itself.
func (s *Store) OnWrite(wake func()) { s.onWrite.Store(&wake) }

// NoteParked counts a poll.
func (s *Store) NoteParked() {
	s.lastParked.Store(time.Now().UnixNano())
	s.parked.Add(1)
}

// Parked returns how many polls are waiting, and when the last of them came.
func (s *Store) Parked() (int, time.Time) {
	return int(s.parked.Load()), time.Unix(0, s.lastParked.Load())
}
