package httpapi

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/punctual/punctual/internal/httpconn"
)

// question is a request of the transport's own.
type question struct {
	path, query string
	lender      http.Header // credentials; most have none
}

func (l *link) newRequest(ctx context.Context, q question) *http.Request {
	header := http.Header{"Accept-Encoding": {"identity"}} // net/http would ask for gzip, which costs Nomad several times the answer
	maps.Copy(header, q.lender)
	return (&http.Request{Method: http.MethodGet, URL: l.endpoint.URL(q.path, q.query), Header: header}).WithContext(ctx)
}

// probe keeps one connection for questions.
type probe struct {
	mu   sync.Mutex
	conn *httpconn.Conn // nil while it is in use
}

func (p *probe) swap(c *httpconn.Conn) (old *httpconn.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old, p.conn = p.conn, c
	return old
}

func (p *probe) isOpen() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.conn != nil && p.conn.IsOpen()
}

// ask uses the probe's connection, or a new one if that fails.
func (l *link) ask(ctx context.Context, p *probe, q question) (*httpconn.Trip, error) {
	for c := p.swap(nil); ; c = nil {
		var err error
		fresh := c == nil
		if fresh {
			if c, err = l.pool.Open(ctx, false); err != nil {
				return nil, err
			}
		}
		trip, err := c.Ask(l.newRequest(ctx, q))
		if err == nil {
			l.NoteRoundTrip(time.Since(trip.Start))
			if spare := p.swap(c); spare != nil {
				l.pool.Discard(spare)
			}
			return trip, nil
		}
		if l.pool.Discard(c); fresh || ctx.Err() != nil {
			return nil, err
		}
	}
}

// askAny uses a connection of the pool.
func (l *link) askAny(ctx context.Context, q question) (*httpconn.Trip, error) {
	trip, err := l.pool.Take(ctx, httpconn.Need{Kind: httpconn.Urgent, Until: time.Now().Add(l.cluster.transport.config.Timeout)})
	if err != nil {
		return nil, err
	}
	defer trip.Release()
	trip.Send(l.newRequest(ctx, q), httpconn.Terms{MaxBytes: httpconn.MaxAnswerBytes})
	select {
	case <-trip.Done():
		return trip, trip.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
