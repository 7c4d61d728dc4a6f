package httpapi

import (
	"context"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/httpconn"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/socket"
)

// bulkBytes is how many bytes of replies are worth a ping, which here is a request of its own.
const bulkBytes = 256 << 10

// link is the [route.Link] of one address: all the connections to it, which live and fail together.
type link struct {
	*liveness.Monitor
	cluster  *cluster
	endpoint endpoint
	addr     string // one of the endpoint's addresses
	workers  sync.WaitGroup
	pings    chan uint32 // the latest that is due
	root     *url.URL    // of the endpoint
	since    time.Time
	isLocal  bool
	pool     *httpconn.Pool

	// Each has a connection of its own, which is kept open. At a server's limit on connections a new one
	// would be refused, and a leader question that an agent forwards to a frozen leader must not hold up a ping.
	pinger, leaderProbe probe
	hung                atomic.Bool  // the last leader question had no answer in time
	wantsToken          atomic.Bool  // it has been refused without one
	checks              atomic.Int64 // that named a leader
	identifiedAt        time.Time    // see refreshIdentity

	mu    sync.Mutex
	woken chan struct{}
	polls map[shareKey]*flight // that others may join
}

// dial returns a link whose server has answered a ping, and may be used.
func (c *cluster) dial(ctx context.Context, addr string, listed route.Address, timeout time.Duration) (route.Link, error) {
	if err := c.mayDial(ctx, c.endpoints[listed]); err != nil {
		return nil, err
	}
	config := c.transport.config
	e := c.endpoints[listed]
	l := &link{
		cluster: c, endpoint: e, addr: addr, root: e.URL("", ""), since: time.Now(), isLocal: c.transport.isLocal(e, addr),
		pings: make(chan uint32, 1), woken: make(chan struct{}), polls: map[shareKey]*flight{},
	}
	l.Monitor = liveness.New(liveness.Config{
		KeepAlive: config.KeepAlive, IdleTimeout: config.IdleTimeout, KeepSilent: config.Timeout, BulkBytes: bulkBytes,
		Ping: l.queuePing, Wake: l.wake, Shut: func(reset bool) { l.pool.Close(reset) },
	})
	l.pool = c.transport.newPool(l)

	ctx, cancel := socket.WithTimeout(ctx, config.DialTimeout, timeout)
	defer cancel()
	err := l.firstPing(ctx)
	if err == nil {
		err = c.admit(ctx, l)
	}
	if err != nil {
		c.failedDials.Add(1)
		l.Close(err)
		l.Wait()
		return nil, err
	}
	l.workers.Go(l.Supervise)
	l.workers.Go(l.sendPings)
	return l, nil
}

// isAt reports whether u names the link's endpoint, as the link itself would.
func (l *link) isAt(u *url.URL) bool {
	return u.Host == l.root.Host && u.Scheme == l.root.Scheme && l.root.Path == "" && u.Opaque == ""
}

// Wait returns once the link has ended and its goroutines with it.
func (l *link) Wait() {
	l.workers.Wait()
	l.pool.Wait()
}

// Peers has none to give: the cluster lists RPC addresses.
func (l *link) Peers(context.Context) ([]route.Address, error) { return nil, nil }

// nextWake is closed when the requests on the link should look at its state again.
func (l *link) nextWake() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.woken
}

func (l *link) wake() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.woken)
	l.woken = make(chan struct{})
}
