package httpapi

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"
)

// maxProbeBytes leaves room for a load balancer's error page.
const maxProbeBytes = 1 << 20

// question is a request of the transport's own.
type question struct {
	path, query string
	lender      http.Header // credentials; most have none
}

// probe keeps one connection for questions of the transport's own.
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
func (l *link) ask(ctx context.Context, p *probe, q question) (*roundTrip, error) {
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
		maps.Copy(header, q.lender)
		req := (&http.Request{Method: http.MethodGet, URL: l.endpoint.url(q.path, q.query), Header: header}).WithContext(ctx)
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
