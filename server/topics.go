package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/punctual/punctual/internal/misfit"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

var (
	errNoIndex = errors.New("the topic's reply has no Index; that of an empty state is 1")
	errNaNKey  = fmt.Errorf("%w: the topic's key holds a NaN", rpc.ErrInvalid)
)

// Topics wakes the polls of a method by their key. It holds only the keys that were asked for lately, and is safe for concurrent use.
type Topics[Key comparable] struct {
	mu    sync.Mutex
	byKey map[Key]*topic
}

// topic is the state of one key.
type topic struct {
	history history

	// Guarded by Topics.mu.
	users   int // calls, and things that the server keeps
	wakes   uint64
	moments uint64
	woken   chan struct{} // closed by the next wake; nil while no poll waits for that
	latest  *reading      // running or done
}

// HandleTopics mounts a blocking query, as [Handle] with [Block] does, for data that many clients watch by key.
// After [Topics.Wake], it encodes the key's reply once for all of its polls, parked or late, and they share reads.
// A watch is sent only the difference from the reply that it holds.
//
// keyOf runs for each request, and is the place to refuse one. read must set the reply's Index, to at least 1.
// Its reply must depend on the key alone, since one caller's context may read for all.
func HandleTopics[Key comparable, Req, Reply any, PReq interface {
	*Req
	query.Blocking
}, PReply interface {
	*Reply
	query.Reply
}](s *Server, method rpc.Method[Req, Reply], keyOf func(context.Context, *Req) (Key, error), read func(context.Context, Key) (*Reply, error)) *Topics[Key] {
	h := &topicHandler[Key, Reply]{
		topics: &Topics[Key]{byKey: map[Key]*topic{}},
		server: s,
		meta:   misfit.MetaOf[Reply](),
		read: func(ctx context.Context, key Key) (*Reply, uint64, error) {
			reply, err := read(ctx, key)
			switch {
			case err != nil:
				return nil, 0, err
			case reply == nil || PReply(reply).QueryMeta().Index == 0:
				return nil, 0, errNoIndex
			}
			return reply, PReply(reply).QueryMeta().Index, nil
		},
	}
	handler := func(ctx context.Context, req *Req) (*topicReply[Key, Reply], error) {
		key, err := keyOf(ctx, req)
		if err != nil {
			return nil, err
		}
		if same := key; same != key { // a map could never find it again
			return nil, errNaNKey
		}
		return h.poll(ctx, *PReq(req).QueryOptions(), key)
	}
	s.mount(keyOf != nil && read != nil, callRoute(method, handler, h.send))
	return h.topics
}

// Wake says that the key's data has changed. Call it after the change can be read.
func (t *Topics[Key]) Wake(key Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if topic := t.byKey[key]; topic != nil {
		topic.wake()
	}
}

// WakeAll is [Topics.Wake] for every key, as after a restore.
func (t *Topics[Key]) WakeAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, topic := range t.byKey {
		topic.wake()
	}
}

func (t *topic) wake() {
	if t.wakes++; t.woken != nil {
		close(t.woken)
		t.woken = nil
	}
}

// join keeps a key's state until leave is called.
func (t *Topics[Key]) join(key Key) *topic {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byKey[key] == nil {
		t.byKey[key] = new(topic)
	}
	topic := t.byKey[key]
	topic.users++
	return topic
}

func (t *Topics[Key]) leave(key Key, topic *topic) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if topic.users--; topic.users == 0 {
		delete(t.byKey, key)
	}
}

// moment is a point in the life of one key.
type moment struct {
	order uint64 // among that key's moments; two can have the same time
	wakes uint64
	time  time.Time
}

func (t *Topics[Key]) now(topic *topic) moment {
	t.mu.Lock()
	defer t.mu.Unlock()
	topic.moments++
	return moment{topic.moments, topic.wakes, time.Now()}
}

// wokenAfter returns a channel that is closed by the next wake, or nil if there have been more than so many already.
func (t *Topics[Key]) wokenAfter(topic *topic, wakes uint64) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if topic.wakes > wakes {
		return nil
	}
	if topic.woken == nil {
		topic.woken = make(chan struct{})
	}
	return topic.woken
}
