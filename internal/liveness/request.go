package liveness

import (
	"context"
	"maps"
	"sync/atomic"

	"github.com/punctual/punctual/internal/route"
)

// Mode is what kind of request is made.
type Mode uint8

const (
	// Read may be recalled.
	Read Mode = iota
	// Write is never recalled, and is not sent on a link that may be dead.
	Write
	// IdempotentWrite is a Write that a recall ends. A drain lets it finish.
	IdempotentWrite
	// Subscription is answered by any number of frames, or is a poll that has been recalled already. Only a drain ends it early.
	Subscription
)

// IsWrite reports whether the request may change something.
func (m Mode) IsWrite() bool { return m == Write || m == IdempotentWrite }

// recalls is the latest recall for each region, and under "" the latest for all. It is replaced, never changed.
// A request has been recalled if an entry that concerns it differs from when it began.
type recalls map[string]*route.Superseded

// Recall ends the reads and polls whose reply has not begun, so that they are sent
// again: those for the region, or all of them if it is "".
func (m *Monitor) Recall(region string, why route.Superseded) {
	m.mu.Lock()
	next := maps.Clone(*m.recalls.Load())
	next[region] = &why
	m.recalls.Store(&next)
	m.mu.Unlock()
	m.config.Wake()
}

// Request is one use of a link: Begin, BeginSend, and in every case End. One goroutine at a time uses it.
type Request struct {
	monitor  *Monitor
	recalls  *recalls // when it began
	region   string
	silences uint32 // of the link, that the caller has been told of
	repeat   atomic.Bool
	writing  bool // it counts as a write in flight
	Mode     Mode
}

// Begin fails if the link cannot take the request.
func (r *Request) Begin(ctx context.Context, m *Monitor, mode Mode, w *Wait) error {
	r.monitor, r.Mode, r.silences = m, mode, m.silences.Load()
	m.Enter()
	err := m.Unusable()
	if err == nil && mode.IsWrite() && m.silence() > m.config.KeepAlive {
		err = m.awaitPong(ctx, m.ping(false), w.Until) // a write that was never sent can be retried
	}
	r.recalls = m.recalls.Load()
	return err
}

// ForgetRecalls is for a request that has queued since Begin. They were meant for those that had been sent.
func (r *Request) ForgetRecalls() { r.recalls = r.monitor.recalls.Load() }

// BeginSend comes before the request's first byte. A recall for the region will end the request.
func (r *Request) BeginSend(region string) (err error) {
	if r.region = region; r.Mode.IsWrite() {
		err = r.monitor.beginWrite()
		r.writing = err == nil
	}
	return err
}

// Interruption is why the request should stop waiting, if it should. One whose reply has begun is
// not recalled. It gives [route.ErrSilent] once each time the link falls silent.
func (r *Request) Interruption(replyBegun bool) error {
	if err := r.superseded(); err != nil && !replyBegun {
		return err
	}
	if n := r.monitor.silences.Load(); n%2 == 1 && n != r.silences {
		r.silences = n
		return route.ErrSilent
	}
	if r.repeat.Load() && r.repeat.Swap(false) && !replyBegun {
		return route.ErrRepeat
	}
	return nil
}

// Repeat has Interruption give [route.ErrRepeat] once. Any goroutine may call it, and must then wake the request.
func (r *Request) Repeat() { r.repeat.Store(true) }

func (r *Request) superseded() error {
	if r.Mode == Write {
		return nil
	}
	if why := r.monitor.drained.Load(); why != nil && r.Mode != IdempotentWrite {
		return *why
	}
	if now := r.monitor.recalls.Load(); now != r.recalls && r.Mode != Subscription {
		for _, region := range [...]string{"", r.region} {
			if why := (*now)[region]; why != (*r.recalls)[region] {
				return why
			}
		}
	}
	return nil
}

// EndSend says whether the peer has received all that it will get of a write.
func (r *Request) EndSend(received bool) {
	if r.writing {
		r.writing = false
		r.monitor.endWrite(received)
	}
}

// End returns the most requests that the link has carried at once. A write needs EndSend first.
func (r *Request) End() (peak int) {
	peak = r.monitor.leave()
	*r = Request{}
	return peak
}
