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
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

const (
	leaderPath = "/v1/status/leader"
	// maxProbeBytes leaves room for a load balancer's error page.
	maxProbeBytes = 1 << 20
)

// probe keeps one connection for questions of the transport's own. They carry no token.
type probe struct {
	mu   sync.Mutex
	conn *conn // nil while it is in use
}

func (p *probe) swap(c *conn) (old *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old, p.conn = p.conn, c
	return old
}

func (p *probe) isOpen() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.conn != nil && p.conn.Err() == nil
}

// keepsProbing reports whether the server keeps a probe's connection open. If it hangs up on others, it is at a limit.
func (l *link) keepsProbing() bool { return l.pinger.isOpen() || l.leaderProbe.isOpen() }

// ask uses the probe's connection, or a new one if that fails.
func (l *link) ask(ctx context.Context, p *probe, path, query string) (*roundTrip, error) {
	ctx, release := context.WithCancel(ctx)
	defer release()
	for c := p.swap(nil); ; c = nil {
		var err error
		fresh := c == nil
		if fresh {
			if c, err = l.openConn(ctx); err != nil {
				return nil, err
			}
		}
		header := http.Header{"Accept-Encoding": {"identity"}} // net/http would ask for gzip, which costs Nomad several times the answer
		req := (&http.Request{Method: http.MethodGet, URL: l.endpoint.url(path, query), Header: header}).WithContext(ctx)
		trip := startRoundTrip(c, req, 0, false, maxProbeBytes)
		if trip.await(); trip.err == nil {
			l.NoteRoundTrip(time.Since(trip.start))
			if spare := p.swap(c); spare != nil {
				l.closeConn(spare, false)
			}
			return trip, nil
		}
		if l.closeConn(c, false); fresh || ctx.Err() != nil {
			return nil, trip.err
		}
	}
}

// Leader gives up sooner than a ping does, since an agent forwards the question to a server that may be frozen.
func (l *link) Leader(ctx context.Context, region string) (string, error) {
	if err := l.Unusable(); err != nil {
		return "", err
	}
	query := "stale"
	if region != "" {
		query += "&" + url.Values{"region": {region}, "dc": {region}}.Encode()
	}
	trip, err := l.askPatiently(ctx, region, query)
	if region == "" && l.hung.Swap(errors.Is(err, route.ErrOverdue)) && err == nil {
		l.checkOldConns(ctx)
	}
	if err != nil {
		return "", err
	}
	var leader string
	switch status := trip.reply.StatusCode; {
	case status == http.StatusOK && json.Unmarshal(trip.body, &leader) == nil:
		return leader, nil
	case status == http.StatusTooManyRequests:
		return "", errProbeRefused
	case status < http.StatusInternalServerError:
		return "", route.ErrNoLeaderCheck
	case errors.Is(dialect.ClassifyEither(errorText(trip)).Class, rpc.ErrNoLeader):
		return "", nil
	default:
		return "", fmt.Errorf("the leader check failed with status %d", status)
	}
}

// errProbeRefused does not count against the server.
var errProbeRefused = &route.Superseded{Reason: "the server is at a limit, and refused the leader check"}

// askPatiently asks who leads. It waits for half of KeepAlive, or longer if the link is busy or the process was paused.
func (l *link) askPatiently(parent context.Context, region, query string) (*roundTrip, error) {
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
	p := &l.leaderProbe
	if region != "" { // the pool keeps a connection for each region, for as long as that is asked about
		p = &probe{conn: l.takeIdle(maxIdleTime)}
		defer func() {
			if c := p.swap(nil); c != nil {
				l.keepConn(c)
			}
		}()
	}
	trip, err := l.ask(ctx, p, leaderPath, query)
	switch {
	case err == nil:
		return trip, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	default:
		return nil, errProbeRefused // pings tell whether it is alive
	}
}
