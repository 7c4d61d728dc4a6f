package nomad

import (
	"context"
	"math"
	"slices"
	"time"
)

// newestIndex opens a stream at the server's newest event, which is the closest that it holds. If
// a cluster is past this index, the stream opens at an older one, and more events are skipped.
const newestIndex = math.MaxInt32

// findNow is called for the first frame of each opening under [EventSelector].FromNow. The leader is
// asked once the stream is open, so every event after its answer is still to come on that stream.
// It reports whether the consumer wants more.
func (s *eventStream) findNow(ctx context.Context) bool {
	c, leader := s.cursor, leaderProbe{client: s.client, scope: s.req.Scope}
	if c.opened {
		// With no event to be sent again, only a leader that has not moved shows that none was lost.
		if c.delivered == nil && areProbed(s.req.Topics) {
			latest, err := leader.latestIndex(ctx, c.index+1)
			c.atLeader = err == nil && latest == c.index
		}
		return true
	}
	for {
		latest, err := leader.latestIndex(ctx, math.MaxUint64)
		switch {
		case ctx.Err() != nil:
			return true
		case err == nil:
			c.index, c.atLeader = latest, true
			return true
		case !s.deliver(nil, err):
			return false
		}
		// Waiting for the next frame instead would skip that frame's events.
		select {
		case <-time.After(reopenInterval):
		case <-ctx.Done():
		}
	}
}

func areProbed(topics map[Topic][]string) bool {
	for topic := range topics {
		if !slices.Contains(probedTopics, topic) {
			return false
		}
	}
	return true
}
