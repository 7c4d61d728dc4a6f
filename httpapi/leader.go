package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/httpconn"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

const leaderPath = "/v1/status/leader"

// These do not count against the server, and the next check comes as usual.
var (
	errProbeRefused = &route.Superseded{Reason: "the server is at a limit, and refused the leader check"}
	errNoTokenWorks = &route.Superseded{Reason: "the leader check needs a token", Cause: route.ErrNoLeaderCheck}
)

// Leader gives up sooner than a ping does, since an agent forwards the question to a server that may be frozen.
func (l *link) Leader(ctx context.Context, region string) (string, error) {
	if err := l.Unusable(); err != nil {
		return "", err
	}
	trip, err := l.askLeader(ctx, region)
	if region == "" && l.hung.Swap(errors.Is(err, route.ErrOverdue)) && err == nil {
		l.checkOldConns(ctx)
	}
	if err != nil {
		return "", err
	}
	leader, err := leaderIn(trip)
	if region != "" || leader == "" {
		return leader, err
	}
	if l.tookLastOfRateLimit(ctx) {
		return "", route.ErrChecksTooOften
	}
	l.patiently(ctx, l.refreshIdentity)
	return leader, nil
}

// tookLastOfRateLimit asks again after a link's second, third and fourth check. Checks that use
// just all of an agent's rate limit would never be refused themselves, while its other programs would (rule 20).
func (l *link) tookLastOfRateLimit(ctx context.Context) bool {
	if n := l.checks.Add(1); n < 2 || n > 4 {
		return false
	}
	trip, err := l.askLeader(ctx, "")
	if err == nil {
		_, err = leaderIn(trip)
	}
	return errors.Is(err, route.ErrChecksTooOften)
}

func leaderIn(trip *httpconn.Trip) (leader string, err error) {
	status := trip.Reply.StatusCode
	if status == http.StatusOK && json.NewDecoder(trip.Body()).Decode(&leader) == nil {
		return leader, nil
	}
	text := errorText(trip)
	switch class := dialect.ClassifyEither(text).Class; {
	case status == http.StatusUnauthorized:
		return "", errNoTokenWorks
	case dialect.IsConnectionLimit(text):
		return "", errProbeRefused
	case status == http.StatusTooManyRequests, errors.Is(class, rpc.ErrRateLimited):
		return "", route.ErrChecksTooOften
	case status < http.StatusInternalServerError:
		return "", route.ErrNoLeaderCheck
	case errors.Is(class, rpc.ErrNoLeader):
		return "", nil
	default:
		return "", fmt.Errorf("the leader check failed with status %d", status)
	}
}

// askLeader sends no token, unless the server has refused the question without one, as Nomad's Task API does (rule 20).
func (l *link) askLeader(ctx context.Context, region string) (trip *httpconn.Trip, err error) {
	q := question{path: leaderPath, query: "stale"}
	ask := func(ctx context.Context, q question) (*httpconn.Trip, error) { return l.ask(ctx, &l.leaderProbe, q) }
	if region != "" {
		q.query += "&" + url.Values{"region": {region}, "dc": {region}}.Encode()
		ask = l.askAny
	}
	l.patiently(ctx, func(ctx context.Context) {
		for lends := l.wantsToken.Load(); ; lends = true {
			if lends {
				if q.lender = l.cluster.lenders.any(); q.lender == nil {
					err = errNoTokenWorks
					return
				}
			}
			switch trip, err = ask(ctx, q); {
			case err != nil && ctx.Err() != nil:
				err = context.Cause(ctx)
			case err != nil:
				err = errProbeRefused // pings tell whether it is alive
			case trip.Reply.StatusCode == http.StatusUnauthorized && !lends:
				l.wantsToken.Store(true)
				continue
			}
			return
		}
	})
	return trip, err
}

// patiently gives ask half of KeepAlive, or longer if the link is busy or the process was paused.
func (l *link) patiently(parent context.Context, ask func(context.Context)) {
	ctx, cancel := context.WithCancelCause(parent)
	var timing sync.WaitGroup
	defer timing.Wait()
	defer cancel(nil)
	timing.Go(func() {
		w := liveness.Wait{Until: time.Now().Add(l.KeepAlive() / 2)}
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Until(w.Until)):
				if err := w.Extend(l.Monitor); err != nil {
					cancel(err)
				}
			}
		}
	})
	ask(ctx)
}

// lenders are the polls under way that carry credentials.
type lenders struct {
	mu    sync.Mutex
	polls map[*request]struct{}
}

func (l *lenders) add(r *request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.polls[r] = struct{}{}
}

func (l *lenders) remove(r *request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.polls, r)
}

// any returns a copy of one poll's credentials, or nil. Which one varies, so a token that was revoked spoils only some checks.
func (l *lenders) any() http.Header {
	l.mu.Lock()
	defer l.mu.Unlock()
	for r := range l.polls {
		return r.credentials()
	}
	return nil
}
