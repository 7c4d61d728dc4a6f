package transport

import "time"

// recycle keeps a stream for the next call, if there is room.
func (c *Conn) recycle(s *Stream) {
	s.Release()
	if limit := c.spec.IdleStreamLimit; limit > 0 {
		s.idleSince = c.Age()
		defer c.scheduleSweep()
	}
	c.keepIdle(s)
}

func (c *Conn) takeIdle() *Stream {
	select {
	case s := <-c.caller.idle:
		return s
	default:
		return nil
	}
}

func (c *Conn) keepIdle(s *Stream) {
	if c.caller.opens.Offer(s) {
		return
	}
	select {
	case c.caller.idle <- s:
	default:
		c.closeStream(s)
	}
}

// reusable is false if the server has closed the stream, may be about to, or sent bytes that nobody asked for.
func (c *Conn) reusable(s *Stream) bool {
	limit := c.spec.IdleStreamLimit
	return !s.is(closedThere) && s.unread.Load() == 0 && (limit == 0 || c.Age()-s.idleSince < limit)
}

func (c *Conn) scheduleSweep() {
	if c.caller.sweepDue.CompareAndSwap(false, true) {
		c.caller.sweeper.Reset(c.spec.IdleStreamLimit / 2)
	}
}

// sweep closes the streams that have been idle for too long, before the server does and logs an error.
func (c *Conn) sweep() {
	c.caller.sweepDue.Store(false)
	for n := len(c.caller.idle); n > 0 && c.Err() == nil; n-- {
		if s := c.takeIdle(); s != nil && c.reusable(s) {
			c.keepIdle(s)
			c.scheduleSweep()
		} else if s != nil {
			c.closeStream(s)
		}
	}
}

// newSweeper returns a stopped timer that runs sweep.
func (c *Conn) newSweeper() *time.Timer {
	timer := time.AfterFunc(time.Hour, c.sweep)
	timer.Stop()
	return timer
}
