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
	// pingPath is unknown to both products, so an agent answers it by itself. Any answer shows that it is alive.
	pingPath   = "/v1/status/ping"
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
		<-trip.done
		if trip.err == nil {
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

// firstPing also opens the leader probe's connection, before polls can take the server's last.
func (l *link) firstPing(ctx context.Context) error {
	trip, err := l.ask(ctx, &l.pinger, pingPath, "")
	if err != nil {
		return l.diagnose(ctx, err)
	}
	l.SetRoundTrip(time.Since(trip.start))
	c, err := l.openConn(ctx)
	if err == nil {
		l.leaderProbe.swap(c)
	}
	return l.Unusable()
}

func (l *link) queuePing(id uint32) {
	for {
		select {
		case l.pings <- id:
			return
		case older := <-l.pings:
			id = max(id, older)
		}
	}
}

func (l *link) sendPings() {
	for {
		select {
		case <-l.Done():
			return
		case id := <-l.pings:
			switch _, err := l.ask(l.Context(), &l.pinger, pingPath, ""); {
			case err == nil, l.Unusable() == nil && l.holdsPolls(): // one that hangs up at its limit is alive
				l.NoteRead()
				l.Pong(id)
			default:
				l.LoseAfterWrites(err)
			}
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
	trip, err := l.askPatiently(ctx, query)
	if region == "" {
		l.noteLeaderQuestion(err)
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

// noteLeaderQuestion sends polls again when questions that hung are answered once more (rule 8). A Consul
// agent has then turned from a frozen server to another, and has left its polls on the frozen one.
func (l *link) noteLeaderQuestion(err error) {
	const enough = 2 // gossip takes longer than that, and one hang may be overload
	l.mu.Lock()
	hung := l.hangs >= enough
	if err == nil {
		l.hangs = 0
	} else if errors.Is(err, route.ErrOverdue) && !errors.Is(err, route.ErrPaused) {
		l.hangs++
	}
	l.mu.Unlock()
	if hung && err == nil {
		l.Recall("", route.Superseded{Reason: "the agent reaches a server again"})
	}
}

// errProbeRefused does not count against the server.
var errProbeRefused = &route.Superseded{Reason: "the server is at a limit, and refused the leader check"}

// askPatiently asks who leads. It waits for half of KeepAlive, or longer if the link is busy or the process was paused.
func (l *link) askPatiently(parent context.Context, query string) (*roundTrip, error) {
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
	trip, err := l.ask(ctx, &l.leaderProbe, leaderPath, query)
	switch {
	case err == nil:
		return trip, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	default:
		return nil, errProbeRefused // pings tell whether it is alive
	}
}
