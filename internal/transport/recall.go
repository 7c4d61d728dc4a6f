package transport

import (
	"maps"

	"github.com/punctual/punctual/internal/route"
)

// recalls is the latest recall for each region, and under "" the latest for all. It is replaced, never changed.
// An exchange has been recalled if an entry that concerns it differs from when it began.
type recalls map[string]*route.Superseded

// Recall ends the reads and polls whose reply has not begun, so that they are sent
// again: those for the region, or all of them if it is "".
func (c *Conn) Recall(region string, why route.Superseded) {
	c.mu.Lock()
	next := maps.Clone(*c.caller.recalls.Load())
	next[region] = &why
	c.caller.recalls.Store(&next)
	c.mu.Unlock()
	c.wakeStreams()
}

// superseded is why the exchange should be sent again, if it should.
func (x *Exchange) superseded() error {
	if x.mode == Write {
		return nil
	}
	if why := x.conn.caller.drained.Load(); why != nil && x.mode != IdempotentWrite {
		return why
	}
	if now := x.conn.caller.recalls.Load(); now != x.recalls && x.mode != Subscription {
		for _, region := range [...]string{"", x.region} {
			if why := (*now)[region]; why != (*x.recalls)[region] {
				return why
			}
		}
	}
	return nil
}
