package server

import (
	"context"
	"time"

	"github.com/punctual/punctual/internal/misfit"
	"github.com/punctual/punctual/query"
)

// readingLife is how long after a read began a poll that arrives takes its word for the index.
// So a lost Wake holds back only the polls that are parked, or come in that time.
const readingLife = time.Second

type topicHandler[Key comparable, Reply any] struct {
	server *Server
	topics *Topics[Key]
	meta   *misfit.Layout
	read   func(context.Context, Key) (*Reply, uint64, error)
}

// topicReply is either a call's own reply, or one that is shared.
type topicReply[Key comparable, Reply any] struct {
	key    Key
	own    *Reply
	shared *encoding
}

// reading is one read of a key, for all of its polls. Only one runs at a time.
type reading struct {
	kept
	wakes uint64 // before it began
	began time.Time

	done     chan struct{} // closed once the fields below are set
	index    uint64        // 0 if it failed
	encoding *encoding     // nil if the poll that made it had no use for the reply
}

// poll reads for itself if it does not block, or its wait ends. So such a call sees
// a write whose Wake is yet to come, and one that never had any (rule 18).
func (h *topicHandler[Key, Reply]) poll(ctx context.Context, opts query.Options, key Key) (*topicReply[Key, Reply], error) {
	wait := newPollWait(opts)
	topic, wakes := h.topics.join(key)
	defer h.topics.leave(key, topic)
	for arrived := time.Now(); !wait.over; {
		r, err := h.awaitReading(ctx, &wait, key, topic, wakes, arrived)
		switch {
		case err != nil:
			return nil, err
		case r == nil:
			continue
		case r.index == 0: // its error is not shared, since it may be of one caller's making
			reply, index, err := h.read(ctx, key)
			if err != nil || wait.endsWith(index) {
				return &topicReply[Key, Reply]{key: key, own: reply}, err
			}
		case wait.endsWith(r.index):
			return &topicReply[Key, Reply]{key: key, shared: r.encoding}, nil
		}
		wakes = r.wakes + 1
		if woken := h.topics.wokenAfter(topic, r.wakes); woken != nil {
			if err := wait.until(ctx, woken); err != nil {
				return nil, err
			}
		}
	}
	reply, _, err := h.read(ctx, key)
	return &topicReply[Key, Reply]{key: key, own: reply}, err
}

// awaitReading returns a reading that began after so many wakes, or nil if the wait is over.
func (h *topicHandler[Key, Reply]) awaitReading(ctx context.Context, wait *pollWait, key Key, topic *topic, wakes uint64, arrived time.Time) (*reading, error) {
	recent := func(r *reading) bool { return r.wakes >= wakes && arrived.Sub(r.began) < readingLife }
	serves := func(r *reading) bool {
		return recent(r) && r.index > 0 && (r.encoding != nil || !wait.endsWith(r.index))
	}
	for {
		h.topics.mu.Lock()
		last := topic.latest
		if last == nil || isClosed(last.done) && !serves(last) {
			r := &reading{wakes: topic.wakes, began: time.Now(), done: make(chan struct{})}
			topic.latest = r
			h.topics.mu.Unlock()
			h.readForAll(ctx, wait, key, topic, r, last)
			return r, nil
		}
		h.topics.mu.Unlock()
		if !isClosed(last.done) {
			if err := wait.until(ctx, last.done); err != nil || wait.over {
				return nil, err
			}
		}
		if last.index == 0 || serves(last) {
			return last, nil
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// readForAll fills in r, which takes the place of last.
func (h *topicHandler[Key, Reply]) readForAll(ctx context.Context, wait *pollWait, key Key, topic *topic, r, last *reading) {
	defer close(r.done)
	if last != nil {
		h.server.replies.remove(&last.kept)
	}
	reply, index, err := h.read(ctx, key)
	switch {
	case err != nil:
		return
	case last != nil && last.wakes == r.wakes && last.index == index && last.encoding != nil && time.Since(last.encoding.made) < replyLife:
		r.encoding = last.encoding
	case wait.endsWith(index):
		body, err := h.encode(make([]byte, 0, topic.history.likelySize()), reply)
		if err != nil {
			return
		}
		r.encoding = h.record(key, body)
	}
	if r.index = index; r.encoding != nil {
		h.keep(key, r)
	}
}

// keep holds a reading for polls that come late.
func (h *topicHandler[Key, Reply]) keep(key Key, r *reading) {
	topic, _ := h.topics.join(key)
	r.drop = func() {
		h.topics.mu.Lock()
		if topic.latest == r {
			topic.latest = nil
		}
		h.topics.mu.Unlock()
		h.topics.leave(key, topic)
	}
	h.server.replies.add(&r.kept, cap(r.encoding.body)*7/4) // with its differences
}
