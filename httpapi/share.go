package httpapi

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/route"
)

// This file is rule 22: identical polls share one.

const (
	// maxSharedBody is the largest body of a poll that is compared with those of others.
	maxSharedBody = 64 << 10
	// rereadLasts is how long a fresh read is kept for callers that were woken, and have yet to run.
	rereadLasts = time.Second
)

var errNeverSent = &route.Superseded{Reason: "the poll that it was to share was never sent"}

type shareKey struct {
	shareID string
	stale   bool
}

// wakeup is why a call must read afresh.
type wakeup struct {
	by *flight
	on *link
	at time.Time // its own deadline, or zero if the flight has ended
}

// shareID is the same for polls to one host that differ only in their wait. It is empty for a request that is never shared.
func (r *request) shareID(body *requestBody) string {
	if r.Wait == 0 || r.Holder || body != nil && (body.get == nil || body.length <= 0 || body.length > maxSharedBody) {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s %q %q %q %t\n", r.original.Method, r.original.Host, r.path, r.queryWithout("wait"), r.OwnWait)
	_ = r.original.Header.Write(&text) // it sorts them, and a Builder does not fail
	if body != nil {
		contents, err := body.get()
		if err != nil {
			return ""
		}
		defer contents.Close()
		text.WriteString("\n")
		if _, err := io.Copy(&text, contents); err != nil {
			return ""
		}
	}
	return text.String()
}

// share joins the attempt to an identical one, or else lets later ones join it. A deadline of zero is that of a read.
func (a *attempt) share(deadline time.Time, stale bool) {
	if a.call.shareID == "" {
		return
	}
	woken, key := a.call.woken.Swap(nil), shareKey{a.call.shareID, stale}
	if !deadline.IsZero() {
		a.sharePoll(key, deadline)
	} else if woken != nil {
		if a.wokenBy = woken.by; woken.on == a.link && woken.by.key == key {
			a.shareReread(woken)
		}
	}
}

func (a *attempt) sharePoll(key shareKey, deadline time.Time) {
	l := a.link
	l.mu.Lock()
	defer l.mu.Unlock()
	if a.joined = l.polls[key].takesPolls(); a.joined {
		a.wakeAt = a.wakeTime(deadline)
	} else {
		l.polls[key] = &flight{key: key, settled: make(chan struct{})}
	}
	a.flight = l.polls[key]
	a.flight.attempts++
}

func (a *attempt) shareReread(woken *wakeup) {
	l, poll := a.link, woken.by
	l.mu.Lock()
	defer l.mu.Unlock()
	if a.joined = poll.reread.answers(woken); !a.joined {
		reread := &flight{key: poll.key, settled: make(chan struct{}), madeAt: time.Now(), afterEnd: poll.hasEnded()}
		poll.reread = reread
		time.AfterFunc(rereadLasts, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			if poll.reread == reread {
				poll.reread = nil
			}
		})
	}
	a.flight = poll.reread
	a.flight.attempts++
}

// wakeTime rounds a deadline up by less than Slack, so that those which are close share a read.
func (a *attempt) wakeTime(deadline time.Time) time.Time {
	slack := a.call.transport.config.Slack
	if a.call.hidFailure() { // rule 7: the poll that it joins may be a long one
		deadline = engine.Earlier(deadline, time.Now().Add(a.call.waitLeftAfterFailure()+waitAfterFailure/8))
	}
	return deadline.Add((slack - deadline.Sub(a.link.since)%slack) % slack)
}

// wake has the call read afresh. At is its own deadline, or zero if the flight has ended.
func (a *attempt) wake(at time.Time) error {
	a.call.woken.Store(&wakeup{by: a.flight, on: a.link, at: at})
	a.harmless = true
	return route.ErrWoken
}

// isFresh reports whether the flight was sent after the caller arrived.
func (a *attempt) isFresh() bool { return a.call.arrival <= a.flight.arrivals }

// Recall keeps the polls that are sent again from joining those that they replace.
func (l *link) Recall(region string, why route.Superseded) {
	l.mu.Lock()
	clear(l.polls)
	l.mu.Unlock()
	l.Monitor.Recall(region, why)
}
