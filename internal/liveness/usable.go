package liveness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/punctual/punctual/internal/route"
)

// Context ends with the link.
func (m *Monitor) Context() context.Context { return m.ctx }

// Done is closed when the link has ended.
func (m *Monitor) Done() <-chan struct{} { return m.ctx.Done() }

// Draining is closed when the link starts to drain.
func (m *Monitor) Draining() <-chan struct{} { return m.draining }

// Revived is notified when a link that was silent is usable again.
func (m *Monitor) Revived() <-chan struct{} { return m.revived }

// Err is why the link ended, or nil while it has not.
func (m *Monitor) Err() error {
	if why := m.ended.Load(); why != nil { // the context would take two locks, in each of thousands of polls
		return *why
	}
	return nil
}

// Unusable is why the link takes no new requests, or nil if it does.
func (m *Monitor) Unusable() error {
	if why := m.drained.Load(); why != nil {
		return *why
	}
	err := m.Err()
	if err == nil && m.isSilent() {
		return route.ErrSilent
	}
	return err
}

// Trouble is closed when the link takes no new requests. [Monitor.WhyTrouble] then says why.
func (m *Monitor) Trouble() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.trouble
}

// WhyTrouble is Unusable, although a silence may be over already.
func (m *Monitor) WhyTrouble() error { return cmp.Or(m.Unusable(), route.ErrSilent) }

// Drain recalls all requests but writes, refuses new ones, and closes the
// link when the last has ended. A silent link is lost instead.
func (m *Monitor) Drain(why *route.Superseded) { m.drain(why) }

// LoseAfterWrites is Drain for a link that can make no new connection, while those that it has may still work.
func (m *Monitor) LoseAfterWrites(cause error) { m.drain(lost(cause)) }

func (m *Monitor) drain(why error) {
	if m.isSilent() {
		m.Lose(m.silenceError())
	}
	m.mu.Lock()
	first, unused := !m.unusable && m.Err() == nil, m.users == 0 // a later cause must not hide the first
	if first {
		m.drained.Store(&why)
		close(m.draining)
		m.markUnusableLocked()
	}
	m.mu.Unlock()
	if first && unused {
		m.Close(why)
	} else if first {
		m.config.Wake()
	}
}

// Close ends the link. Every request on it fails with cause.
func (m *Monitor) Close(cause error) { m.end(cause, false) }

// Lose ends a link that failed.
func (m *Monitor) Lose(cause error) { m.end(lost(cause), true) }

func lost(cause error) error {
	if errors.Is(cause, io.EOF) {
		cause = errors.New("the peer closed it") // callers should never have to match an EOF
	}
	return fmt.Errorf("%w: %w", route.ErrLost, cause)
}

func (m *Monitor) end(cause error, failed bool) {
	m.endOnce.Do(func() {
		m.ended.Store(new(cmp.Or(cause, context.Canceled)))
		m.cancel(cause)
		m.mu.Lock()
		m.markUnusableLocked()
		mayHoldWrite := m.writers > 0 || m.givenUp
		m.mu.Unlock()
		m.config.Shut(failed || mayHoldWrite)
		m.config.Wake()
	})
}

func (m *Monitor) markUnusableLocked() {
	if !m.unusable && !m.isSilent() {
		close(m.trouble)
	}
	m.unusable = true
}

func (m *Monitor) isSilent() bool { return m.silences.Load()%2 == 1 }

// markSilent refuses if the link is not worth keeping, or must be reset to stop a write (rule 10).
func (m *Monitor) markSilent() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.config.KeepSilent == 0 || m.unusable || m.users == 0 || m.writers > 0 || m.givenUp {
		return false
	}
	discard(m.heard)
	close(m.trouble)
	m.silences.Add(1)
	return true
}

func (m *Monitor) markHeard() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.unusable {
		m.trouble = make(chan struct{})
	}
	m.silences.Add(1)
}

func (m *Monitor) silenceError() error {
	return fmt.Errorf("the peer was silent for %v", m.config.KeepAlive)
}
