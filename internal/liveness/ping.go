package liveness

import (
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/internal/route"
)

// Ping returns nil once the peer has answered a new ping. It waits for half of
// KeepAlive, or longer if the link is busy or the process was paused.
func (m *Monitor) Ping(ctx context.Context) error {
	answered, w := m.ping(true), Wait{Until: time.Now().Add(m.config.KeepAlive / 2)}
	for {
		if err := m.awaitPong(ctx, answered, w.Until); !errors.Is(err, route.ErrOverdue) {
			return err
		} else if err := w.Extend(m); err != nil {
			return err
		}
	}
}

func (m *Monitor) awaitPong(ctx context.Context, answered <-chan struct{}, until time.Time) error {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-answered:
		return nil
	case <-m.Trouble():
		return m.WhyTrouble()
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return route.ErrOverdue
	}
}

// ping returns a channel that is closed when the peer answers a ping: the one in
// flight, unless a fresh one is asked for. Until then the link is in use.
// The answer to a fresh one shows that the peer has received all that was sent before it on the same socket.
func (m *Monitor) ping(fresh bool) <-chan struct{} {
	m.mu.Lock()
	if m.pinged == nil {
		m.pinged, m.pingedAt, fresh = make(chan struct{}), m.Age(), true
	}
	if fresh {
		m.lastPing++
		m.flow.sincePing, m.flow.largeSincePing = 0, 0
	}
	id, answered := m.lastPing, m.pinged
	m.mu.Unlock()
	if fresh {
		m.config.Ping(id)
	}
	return answered
}

// Pong records the answer to a ping.
func (m *Monitor) Pong(id uint32) {
	m.mu.Lock()
	if id != m.lastPing || m.pinged == nil {
		m.mu.Unlock()
		return
	}
	close(m.pinged)
	now := m.Age()
	again := m.flow.notePong(now, now-m.pingedAt)
	m.pinged, m.givenUp = nil, false
	if again { // in one step, so that the link never looks free in between
		m.pinged, m.pingedAt = make(chan struct{}), now
	}
	m.mu.Unlock()
	if again {
		m.ping(true)
	}
}
