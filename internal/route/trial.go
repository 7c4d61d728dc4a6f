package route

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/punctual/punctual/rpc"
)

// LongestTrialGap is the time between trials in a cluster that is sick all over.
const LongestTrialGap = 10 * time.Second

// curedAfter is how long the server that a trial chose must stay free of doubt. That shows
// that the cluster is not sick all over, so the next trial need not wait.
const curedAfter = 3 * time.Second

// Trial is a connection to another server, on which one call is tried (rule 14). The client
// moves there only if that server serves the call. The call that began it must end it.
type Trial struct {
	// Patience is how long the other server should get to answer. It grows as trials follow
	// each other, so that a request that is slow everywhere can be served at last.
	Patience time.Duration
	// From is the session in doubt.
	From *Session

	router  *Router
	search  *search
	session *Session // set before the search's context ends, if a server was found
}

// Await returns the other server's session, or nil if none has answered by until.
func (t *Trial) Await(ctx context.Context, until time.Time) *Session {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-t.search.ctx.Done():
	case <-timer.C:
	case <-ctx.Done():
	}
	return t.router.trialSession(t)
}

// End moves the client to the other server, or gives that server up.
func (t *Trial) End(move bool) {
	if unused := t.router.endTrial(t, move); unused != nil {
		unused.Link.Drain(&Superseded{Reason: reasonNotServing})
	}
}

// closeWithRouter looks after the trial's link, which may never be adopted.
func (t *Trial) closeWithRouter() {
	link := t.session.Link
	defer context.AfterFunc(t.router.ctx, func() { link.Close(rpc.ErrClosed) })()
	link.Wait()
}

// trialLimit spaces trials out: 1 s after the first, and doubling.
type trialLimit struct {
	gap     time.Duration
	next    time.Time
	curedAt time.Time // when a trial moved the client, if no other has been wanted since
}

// allow counts a trial, unless it comes too soon.
func (l *trialLimit) allow(now time.Time) bool {
	if !l.curedAt.IsZero() && now.Sub(l.curedAt) >= curedAfter {
		*l = trialLimit{}
	}
	l.curedAt = time.Time{}
	if now.Before(l.next) {
		return false
	}
	if now.Sub(l.next) > AvoidFor {
		l.gap = 0
	}
	l.gap = min(max(2*l.gap, time.Second), LongestTrialGap)
	l.next = now.Add(l.gap + rand.N(l.gap/8))
	return true
}

func (l *trialLimit) patience() time.Duration { return min(2*l.gap, LongestTrialGap) }
