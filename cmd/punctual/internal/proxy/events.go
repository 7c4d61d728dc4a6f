package proxy

import (
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/hooks"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/rpc"
)

const (
	// outageAfter is how long failures must go on to be an outage, and not a move.
	outageAfter = 2 * time.Second
	// failuresApart is the longest time between two failures of one outage that has yet to be logged.
	failuresApart = 30 * time.Second
)

// events logs each move, outage and recovery once, however many requests and connections meet it.
type events struct {
	*slog.Logger

	mu        sync.Mutex
	inUse     map[string]bool // the servers that have had a connection since they were last left
	reachable map[string]bool // those of them whose last dial did not fail
	// A move is the loss of one server and a connection to another, which are reported in either order.
	left, why, reached string
	reachedAt          time.Time
	trying             bool // the failures are of dials, so a connection ends them

	first, last time.Time // of the failures since the last success
	inOutage    bool
	failed      int // requests, in the outage
}

func newEvents(logger *slog.Logger) *events {
	return &events{Logger: logger, inUse: map[string]bool{}, reachable: map[string]bool{}}
}

// Info and Warn are the transport's. Its lines on connections come once for each of its routers, and so are for debugging.
func (e *events) Info(message string, args ...any) { e.Debug(message, args...) }

func (e *events) Warn(message string, args ...any) {
	if message == route.LostWarning || message == route.UnreachableWarning {
		e.Debug(message, args...)
	} else {
		e.Logger.Warn(message, args...)
	}
}

func (e *events) addTo(h client.Hooks) client.Hooks {
	own := h
	h.Dial = func(d client.DialEvent) { e.dialled(d); hooks.Run(own.Dial, d) }
	h.Attempt = func(a client.AttemptEvent) { e.attempted(a); hooks.Run(own.Attempt, a) }
	h.Retire = func(r client.RetireEvent) { e.lost(r.Server, text.Escape(r.Err.Error())); hooks.Run(own.Retire, r) }
	h.Move = func(m client.MoveEvent) { e.moved(m); hooks.Run(own.Move, m) }
	return h
}

func (e *events) moved(m client.MoveEvent) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.inUse[m.Server] && !e.inOutage { // in an outage it goes round all the servers
		e.Logger.Info("moved", "from", m.Server, "reason", m.Reason)
	}
	delete(e.inUse, m.Server)
	delete(e.reachable, m.Server)
}

func (e *events) lost(server, why string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.inUse[server] {
		return
	}
	delete(e.inUse, server)
	delete(e.reachable, server)
	if e.left, e.why = server, why; e.reached != server && e.reachable[e.reached] && time.Since(e.reachedAt) < outageAfter {
		e.logMove()
	}
}

func (e *events) logMove() {
	if e.left != "" && !e.inOutage {
		e.Logger.Info("moved", "from", e.left, "to", e.reached, "reason", e.why)
	}
	e.left = ""
}

func (e *events) dialled(d client.DialEvent) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if d.Err != nil {
		if delete(e.reachable, d.Server); len(e.reachable) == 0 {
			e.noteFailure(true, text.Escape(d.Err.Error()))
		}
		return
	}
	e.inUse[d.Server], e.reachable[d.Server], e.reached, e.reachedAt = true, true, d.Server, time.Now()
	if e.logMove(); e.trying {
		e.noteSuccess(d.Server)
	}
}

// attempted logs the reason and not the error, which can quote a key.
func (e *events) attempted(a client.AttemptEvent) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case a.Err == nil:
		e.inUse[a.Server], e.reachable[a.Server] = true, true
		e.noteSuccess(a.Server)
	case a.Server != "" && (a.Reason == rpc.ReasonNoLeader || a.Reason == rpc.ReasonUnavailable):
		e.noteFailure(false, strings.ReplaceAll(string(a.Reason), "_", " "))
	}
}

func (e *events) noteFailure(ofDial bool, why string) {
	now := time.Now()
	if !e.inOutage && now.Sub(e.last) > failuresApart {
		e.first = now
	}
	if e.last, e.trying = now, ofDial; !e.inOutage && now.Sub(e.first) >= outageAfter {
		e.inOutage = true
		e.Logger.Info("outage: no server can answer", "reason", why)
	}
}

func (e *events) noteSuccess(server string) {
	if e.inOutage {
		e.Logger.Info("recovered", "server", server, "after", time.Since(e.first).Round(time.Millisecond), "failed_requests", e.failed)
	}
	e.last, e.trying, e.inOutage, e.failed = time.Time{}, false, false, 0
}

// absorb counts a request that an outage has failed. It reports false if there is no outage, if err has another cause,
// and for the first, whose error says more than the outage's line.
func (e *events) absorb(err error) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.inOutage || !errors.Is(err, rpc.ErrUnavailable) {
		return false
	}
	e.failed++
	return e.failed > 1
}
