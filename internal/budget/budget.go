// Package budget bounds the bytes of replies that the proxy holds for its clients (see docs/proxy.md).
// The proxy gives each request an [Account], and package httpapi charges a reply as it reads it.
package budget

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"
)

// StallsAfter is how long a client may take nothing of its reply, while others wait for the room that it holds.
const StallsAfter = 5 * time.Second

// Budget is safe for concurrent use.
type Budget struct {
	limit int

	mu       sync.Mutex
	changed  sync.Cond
	reading  []*Charge // the oldest first
	partial  int       // their bytes
	whole    int       // the bytes of replies that have been read
	handouts map[*handout]struct{}
}

// New returns a budget of limit bytes. One reply may be larger.
func New(limit int) *Budget {
	b := &Budget{limit: limit, handouts: map[*handout]struct{}{}}
	b.changed.L = &b.mu
	return b
}

// Account is one client's use of a budget.
type Account struct {
	budget *Budget
	cutOff func()
}

type accountKey struct{}

// With returns a context for one client's request. CutOff must not block, and must lead to the close of the reply's body.
func (b *Budget) With(ctx context.Context, cutOff func()) context.Context {
	return context.WithValue(ctx, accountKey{}, &Account{b, cutOff})
}

// AccountOf returns nil if the context has none.
func AccountOf(ctx context.Context) *Account {
	account, _ := ctx.Value(accountKey{}).(*Account)
	return account
}

// Charge is the bytes of one reply. They count for as long as anyone holds it. A nil one does nothing.
type Charge struct {
	budget  *Budget
	bytes   int
	holders int
	reading bool
	waiting bool
}

// NewCharge returns a charge that its caller holds, for a reply that is about to be read. A nil account gives nil.
func (a *Account) NewCharge() *Charge {
	if a == nil {
		return nil
	}
	return &Charge{budget: a.budget, holders: 1}
}

// Grow waits until n more bytes may be read. It reports false if nobody holds the charge any more.
func (c *Charge) Grow(n int) bool {
	if c == nil {
		return true
	}
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if !c.reading && c.holders > 0 {
		c.reading, b.reading = true, append(b.reading, c)
	}
	for c.holders > 0 && !b.hasRoom(c, n) {
		b.cutOffStalled()
		recheck := time.AfterFunc(time.Second, b.changed.Broadcast)
		c.waiting = true
		b.changed.Wait()
		c.waiting = false
		recheck.Stop()
	}
	if c.holders > 0 {
		c.bytes, b.partial = c.bytes+n, b.partial+n
	}
	return c.holders > 0
}

// hasRoom lets the oldest reply finish, since only a whole one can be passed on and freed. The others get half of the budget.
func (b *Budget) hasRoom(c *Charge, n int) bool {
	fits := b.partial+b.whole+n <= b.limit
	if c == b.reading[0] {
		return fits || b.whole == 0
	}
	return fits && b.partial+n <= b.limit/2
}

func (b *Budget) cutOffStalled() {
	for h := range b.handouts {
		if time.Since(h.readAt) >= StallsAfter {
			delete(b.handouts, h)
			h.cutOff()
		}
	}
}

// Waiting reports whether the reply is held up for want of room.
func (c *Charge) Waiting() (waiting bool) {
	c.change(func() { waiting = c.waiting })
	return waiting
}

// Finish says that the reply has been read, or has failed.
func (c *Charge) Finish() { c.change(c.finish) }

func (c *Charge) finish() {
	if b := c.budget; c.reading {
		c.reading, b.reading = false, slices.DeleteFunc(b.reading, func(other *Charge) bool { return other == c })
		b.partial, b.whole = b.partial-c.bytes, b.whole+c.bytes
		b.changed.Broadcast()
	}
}

// Hold adds a holder to a finished charge, even if all others have left. Release must follow.
func (c *Charge) Hold() {
	c.change(func() {
		if c.holders++; c.holders == 1 {
			c.budget.whole += c.bytes
		}
	})
}

// Release takes a holder away.
func (c *Charge) Release() {
	c.change(func() {
		if c.holders--; c.holders == 0 && (c.bytes > 0 || c.reading) {
			c.finish()
			c.budget.whole -= c.bytes
			c.budget.changed.Broadcast()
		}
	})
}

func (c *Charge) change(f func()) {
	if c != nil {
		c.budget.mu.Lock()
		defer c.budget.mu.Unlock()
		f()
	}
}

// Hand returns a body that holds the charge until it is closed. It returns body itself if there is nothing to hold.
func (a *Account) Hand(c *Charge, body io.ReadCloser) io.ReadCloser {
	if a == nil || c == nil {
		return body
	}
	h := &handout{Reader: body, charge: c, cutOff: a.cutOff, readAt: time.Now()}
	c.Hold()
	c.change(func() {
		if c.bytes > 0 {
			c.budget.handouts[h] = struct{}{}
		}
	})
	return h
}

// handout is a reply that a client is taking.
type handout struct {
	io.Reader
	charge *Charge
	cutOff func()
	readAt time.Time
	closed sync.Once
}

func (h *handout) Read(p []byte) (int, error) {
	h.charge.change(func() { h.readAt = time.Now() })
	return h.Reader.Read(p)
}

func (h *handout) Close() error {
	h.closed.Do(func() {
		h.charge.change(func() { delete(h.charge.budget.handouts, h) })
		h.charge.Release()
	})
	return nil
}
