package server

import (
	"context"
	"time"

	"github.com/punctual/punctual/internal/misfit"
	"github.com/punctual/punctual/query"
)

const (
	// readingLife is how long after a read began a new poll parks on its word. A lost Wake holds back no later one.
	readingLife = time.Second
	// A read that only confirms the last waits restShare times as long as that took, so that more polls share it.
	restShare   = 9
	longestRest = 25 * time.Millisecond
)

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
	done chan struct{} // closed once the fields below are set

	after    moment    // what had happened when it began
	index    uint64    // 0 if it failed
	encoding *encoding // nil if the poll that made it had no use for the reply
	rest     time.Time // until when no read follows, unless the key is woken
}

// poll reads and encodes for itself if it does not block, or its wait ends. So such a call
// also sees contents that have changed with no Wake and no new index (rule 18).
func (h *topicHandler[Key, Reply]) poll(ctx context.Context, opts query.Options, key Key) (*topicReply[Key, Reply], error) {
	wait := newPollWait(opts)
	topic := h.topics.join(key)
	defer h.topics.leave(key, topic)
	for since := h.topics.now(topic); !wait.over; {
		r, err := h.awaitReading(ctx, &wait, key, topic, since)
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
		since.wakes = r.after.wakes + 1
		if woken := h.topics.wokenAfter(topic, r.after.wakes); woken != nil {
			if err := wait.until(ctx, woken); err != nil {
				return nil, err
			}
		}
	}
	reply, _, err := h.read(ctx, key)
	return &topicReply[Key, Reply]{key: key, own: reply}, err
}

// serves reports whether a poll can act on a reading. One that answers it must have begun after the poll came,
// so that it sees a write whose Wake is yet to come. One that parks it need not.
func (r *reading) serves(wait *pollWait, since moment) bool {
	if r.index == 0 || r.after.wakes < since.wakes {
		return false
	}
	if wait.endsWith(r.index) {
		return r.encoding != nil && r.after.order > since.order
	}
	return since.time.Sub(r.after.time) < readingLife
}

// awaitReading returns a reading that serves the poll or has failed, or nil if the wait is over.
func (h *topicHandler[Key, Reply]) awaitReading(ctx context.Context, wait *pollWait, key Key, topic *topic, since moment) (*reading, error) {
	for {
		h.topics.mu.Lock()
		last := topic.latest
		if last == nil || isClosed(last.done) && !last.serves(wait, since) {
			r := &reading{done: make(chan struct{})}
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
		if last.index == 0 || last.serves(wait, since) {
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
		if h.server.replies.remove(&last.kept); last.after.wakes == h.topics.now(topic).wakes {
			time.Sleep(time.Until(last.rest))
		}
	}
	r.after = h.topics.now(topic)
	reply, index, err := h.read(ctx, key)
	rest := min(restShare*time.Since(r.after.time), longestRest)
	switch {
	case err != nil:
		return
	case last != nil && last.after.wakes == r.after.wakes && last.index == index && last.encoding != nil && time.Since(last.encoding.made) < replyLife:
		r.encoding = last.encoding
	case wait.endsWith(index):
		body, err := h.encode(make([]byte, 0, topic.history.likelySize()), reply)
		if err != nil {
			return
		}
		r.encoding = h.record(key, body)
	}
	if r.index, r.rest = index, time.Now().Add(rest); r.encoding != nil {
		h.keep(key, r)
	}
}

// keep holds a reading for polls that come late.
func (h *topicHandler[Key, Reply]) keep(key Key, r *reading) {
	topic := h.topics.join(key)
	r.drop = func() {
		h.topics.mu.Lock()
		if topic.latest == r {
			topic.latest = nil
		}
		h.topics.mu.Unlock()
		h.topics.leave(key, topic)
	}
	body := r.encoding.body
	h.server.replies.add(&r.kept, keySize(key)+cap(body)+roomForDifferences(len(body)))
}
