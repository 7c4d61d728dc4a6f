package httpapi

import (
	"context"
	"errors"
	"net/http"

	"github.com/punctual/punctual/internal/httpconn"
	"github.com/punctual/punctual/internal/route"
)

// ping has a path that is unknown to both products, so an agent answers it by itself. Any answer shows that it is alive.
var ping = question{path: "/v1/status/ping"}

// manyConns are more than a few retries would have open.
const manyConns = 8

// NewPing is for a new connection of the pool. A silent server is the link's to judge, but one back end of a load balancer may be frozen.
func (l *link) NewPing(ctx context.Context) (*http.Request, context.CancelFunc) {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*l.KeepAlive(), errNoAnswer)
	return l.newRequest(ctx, ping), cancel
}

var errOldConnsSilent = errors.New("its old connections are silent, while a new one works")

// firstPing also opens a connection for the first request, and the leader probe's, before polls can take the server's last.
func (l *link) firstPing(ctx context.Context) error {
	if _, err := l.ask(ctx, &l.pinger, ping); err != nil {
		return l.diagnose(ctx, err)
	}
	l.pool.Warm(ctx)
	c, err := l.pool.Open(ctx, false)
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
			switch _, err := l.ask(l.Context(), &l.pinger, ping); {
			case errors.As(err, new(httpconn.DialError)): // the link's other connections may work; if they are silent, it is left (rule 23)
				l.cluster.engine.Sleep(l.Context(), route.HeadStart)
				l.queuePing(id)
			case err == nil, l.Unusable() == nil && l.pool.InUse() > manyConns: // one that hangs up at its limit is alive
				l.NoteRead()
				l.Pong(id)
			default:
				l.LoseAfterWrites(err)
			}
		}
	}
}

// checkOldConns is for when a question hung, and the next was answered on a new connection. Those bytes
// say nothing of the older ones: a firewall may have forgotten them all (rule 23). The pinger's stands for them.
func (l *link) checkOldConns(ctx context.Context) {
	if err := l.Ping(ctx); errors.Is(err, route.ErrOverdue) && !errors.Is(err, route.ErrPaused) && l.answersAnew(ctx) {
		l.LoseAfterWrites(errOldConnsSilent)
	}
}

// answersAnew reports whether the server answers now, while the ping is still waiting. If not, it has only gone silent again.
func (l *link) answersAnew(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, route.HeadStart+2*l.RoundTrip())
	defer cancel()
	_, err := l.ask(ctx, &l.leaderProbe, ping)
	return err == nil && !l.pinger.isOpen()
}
