package nomad

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/rpc"
)

const (
	// maxEventsPerIndex bounds what a cursor remembers. Past it, resuming reports a gap.
	maxEventsPerIndex = 1 << 18
	// catchUpHeartbeats is how long a server that is behind may take to send the cursor's events
	// again: 2 minutes.
	catchUpHeartbeats = 4
)

// eventCursor is a place in the cluster's sequence of events. Each opening of the
// stream asks for the cursor's index again: an event that comes a second time is
// the only proof that the server still holds everything after it.
type eventCursor struct {
	leaderHasReached func(index uint64) (bool, error)
	topics           map[Topic][]string

	index     uint64
	delivered map[eventID]int // the events of index; nil if the caller started after them
	opened    bool
	atLeader  bool // for the opening whose first frame is next: with it open, the leader had nothing after index

	// The rest is about the present opening.
	repeats     map[eventID]int // the delivered events that have not come again yet
	gapPossible bool            // events may be missing, and the caller has not been told
	behind      bool            // the server is catching up with index
	unconfirmed bool            // it is only assumed to be: the leader cannot be asked about these topics
	heartbeats  int             // since the first frame
}

// eventID tells apart the events of one index. Their positions would not, as
// servers need not agree on the order within a frame.
type eventID struct {
	topic                Topic
	kind, namespace, key string
}

func (e Event) id() eventID { return eventID{e.Topic, e.Type, e.Namespace, e.Key} }

type eventBatch struct {
	Index  uint64
	Events []Event
}

func newEventCursor(after uint64, topics map[Topic][]string, leaderHasReached func(uint64) (bool, error)) *eventCursor {
	return &eventCursor{index: after, topics: topics, leaderHasReached: leaderHasReached}
}

// advance returns the frame's new events, and any error to be yielded before them.
func (c *eventCursor) advance(message client.Message[EventFrame]) ([]Event, error) {
	if message.First {
		c.repeats = maps.Clone(c.delivered)
		c.gapPossible = (c.opened || c.index > 0) && !c.atLeader
		c.opened, c.behind, c.unconfirmed, c.heartbeats = true, c.atLeader, false, 0
		c.atLeader = false
	}
	var batch eventBatch
	if data := message.Frame.Event; data != nil {
		if err := json.Unmarshal(data.Data, &batch); err != nil {
			return nil, fmt.Errorf("%w: %w: %w", ErrEventGap, rpc.ErrMalformed, err)
		}
		batch.Events = withoutCopies(batch.Events, c.topics)
	}

	switch {
	case len(batch.Events) == 0 && message.First:
		return nil, nil
	case len(batch.Events) == 0:
		return nil, c.heartbeat()
	case batch.Index < c.index:
		return c.older(batch)
	case batch.Index == c.index && c.delivered == nil:
		c.gapPossible = false
		return nil, nil
	case batch.Index == c.index:
		batch.Events = slices.DeleteFunc(batch.Events, c.repeated)
	}
	err := c.gap()
	return c.deliver(batch), err
}

// heartbeat ends the wait for a repeated event, since a server replays what it holds at once.
func (c *eventCursor) heartbeat() error {
	if c.heartbeats++; c.behind && c.heartbeats < catchUpHeartbeats {
		return nil
	}
	return c.gap()
}

// older handles events from before the cursor. They come from a server that is
// behind, or from a rebuilt cluster, which may not reach the cursor for months.
func (c *eventCursor) older(batch eventBatch) ([]Event, error) {
	mayWait := c.heartbeats < catchUpHeartbeats
	if c.behind && (mayWait || !c.unconfirmed) {
		return nil, nil
	}
	reached, err := c.leaderHasReached(c.index)
	if err != nil {
		return nil, err
	}
	if reached || mayWait && !c.isProbed() {
		c.behind, c.unconfirmed = true, !reached
		c.gapPossible = c.gapPossible && c.delivered != nil
		return nil, nil
	}
	err = fmt.Errorf("%w: the cluster's index went back from %d to %d", ErrEventGap, c.index, batch.Index)
	c.gapPossible = false
	return c.deliver(batch), err
}

// isProbed reports whether the leader's probes would show the cursor's index, if it has reached it.
func (c *eventCursor) isProbed() bool {
	for id := range c.delivered {
		if slices.Contains(probedTopics, id.topic) {
			return true
		}
	}
	return c.delivered == nil
}

// repeated reports whether event was delivered before this opening.
func (c *eventCursor) repeated(event Event) bool {
	if c.repeats[event.id()] == 0 {
		return false
	}
	c.repeats[event.id()]--
	c.gapPossible = c.gapPossible && len(c.delivered) >= maxEventsPerIndex
	return true
}

// gap returns an error if events may be missing, at most once for each opening of the stream.
func (c *eventCursor) gap() error {
	if !c.gapPossible {
		return nil
	}
	c.gapPossible = false
	return fmt.Errorf("%w after index %d", ErrEventGap, c.index)
}

func (c *eventCursor) deliver(batch eventBatch) []Event {
	if batch.Index != c.index {
		c.index, c.delivered, c.repeats = batch.Index, map[eventID]int{}, nil
	}
	for _, event := range batch.Events {
		if len(c.delivered) < maxEventsPerIndex {
			c.delivered[event.id()]++
		}
	}
	return batch.Events
}
