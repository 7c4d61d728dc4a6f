package server

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/punctual/punctual/internal/misfit"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

var errNoIndex = errors.New("the topic's reply has no Index; that of an empty state is 1")

// Topics wakes the polls of a method by their key. It holds only the keys that have polls, and is safe for concurrent use.
type Topics[Key comparable] struct {
	mu      sync.Mutex
	changes map[Key]*change
}

// change is the next change of one key.
type change struct {
	polls    int // guarded by Topics.mu
	happened chan struct{}

	claimed atomic.Bool   // by the poll that reads for all
	read    chan struct{} // closed once the fields below are set
	index   uint64        // 0 if the read failed
	body    []byte
}

// topicReply is either a reply or, if it is shared, its encoding.
type topicReply[Reply any] struct {
	own  *Reply
	body []byte
}

// HandleTopics mounts a blocking query, as [Handle] with [Block] does, for data that many clients watch by key.
// After [Topics.Wake], it reads and encodes the key's reply once for all of its polls.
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
		topics: &Topics[Key]{changes: map[Key]*change{}},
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
	handler := func(ctx context.Context, req *Req) (*topicReply[Reply], error) {
		key, err := keyOf(ctx, req)
		if err != nil {
			return nil, err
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
	if c := t.changes[key]; c != nil {
		delete(t.changes, key)
		close(c.happened)
	}
}

// WakeAll is [Topics.Wake] for every key, as after a restore.
func (t *Topics[Key]) WakeAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.changes {
		close(c.happened)
	}
	clear(t.changes)
}

func (t *Topics[Key]) join(key Key) *change {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.changes[key]
	if c == nil {
		c = &change{happened: make(chan struct{}), read: make(chan struct{})}
		t.changes[key] = c
	}
	c.polls++
	return c
}

func (t *Topics[Key]) leave(key Key, c *change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.polls--; c.polls == 0 && t.changes[key] == c {
		delete(t.changes, key)
	}
}

type topicHandler[Key comparable, Reply any] struct {
	topics *Topics[Key]
	meta   *misfit.Layout
	read   func(context.Context, Key) (*Reply, uint64, error)
}

func (h *topicHandler[Key, Reply]) poll(ctx context.Context, opts query.Options, key Key) (reply *topicReply[Reply], err error) {
	wait := newPollWait(opts)
	for reply == nil && err == nil {
		reply, err = h.awaitChange(ctx, &wait, key)
	}
	return reply, err
}

// awaitChange returns nothing if the poll must read again. Only a poll that was woken takes a shared
// reply: one that has just come reads for itself, so that it sees a write whose Wake is yet to come.
func (h *topicHandler[Key, Reply]) awaitChange(ctx context.Context, wait *pollWait, key Key) (*topicReply[Reply], error) {
	c := h.topics.join(key)
	defer h.topics.leave(key, c)
	reply, index, err := h.read(ctx, key)
	if err != nil {
		return nil, err
	}
	if wait.endsWith(index) {
		return &topicReply[Reply]{own: reply}, nil
	}
	if err := wait.until(ctx, c.happened); err != nil || wait.over {
		return nil, err
	}
	if !c.claimed.Swap(true) {
		h.readForAll(ctx, key, c)
	}
	if err := wait.until(ctx, c.read); err != nil || wait.over || !wait.endsWith(c.index) {
		return nil, err
	}
	return &topicReply[Reply]{body: c.body}, nil
}

// readForAll shares no error, which may be of this caller's making. Each poll then reads for itself.
func (h *topicHandler[Key, Reply]) readForAll(ctx context.Context, key Key, c *change) {
	defer close(c.read)
	reply, index, err := h.read(ctx, key)
	if err != nil {
		return
	}
	if c.body, err = encode(nil, reply, h.meta); err == nil {
		c.index = index
	}
}

func (h *topicHandler[Key, Reply]) send(c *call, reply *topicReply[Reply]) error {
	if reply.own != nil {
		return send(c, reply.own, h.meta)
	}
	return c.sendShared(reply.body)
}
