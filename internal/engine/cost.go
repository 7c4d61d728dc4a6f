package engine

import (
	"hash/maphash"
	"math"
	"sync/atomic"
)

// This file guesses which poll is the cheapest to repeat (rule 14), by the size of earlier replies.

// replySizes is the size of each method's last reply. Methods can share a place, which only spoils a guess.
type replySizes [64]atomic.Int32

var sizeSeed = maphash.MakeSeed()

func (s *replySizes) of(method string) *atomic.Int32 {
	return &s[maphash.String(sizeSeed, method)%uint64(len(s))]
}

func (c *Call) noteSize(bytes int) {
	c.replySize = int32(min(bytes, math.MaxInt32))
	if last := c.engine.sizes.of(c.state.Request.Method); last.Load() != c.replySize {
		last.Store(c.replySize)
	}
}

func (c *Call) cost() int32 {
	switch {
	case c.state.Request.Holder: // it could not hide a failure of the repeat
		return -1
	case c.replySize > 0:
		return c.replySize
	default:
		return c.engine.sizes.of(c.state.Request.Method).Load()
	}
}
