package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/budget"
	"github.com/punctual/punctual/internal/census"
	"github.com/punctual/punctual/internal/defaults"
	"github.com/punctual/punctual/internal/input"
)

const (
	// drainMargin is how much longer writes may take at shutdown than the time for which one is retried.
	drainMargin = 5 * time.Second
	// replyTimeout is how long a client has at shutdown to take the rest of its reply.
	replyTimeout = time.Second
	// headerTimeout is how long a client may take to send a request's header.
	headerTimeout = 10 * time.Second
	// idleTimeout is longer than clients keep a connection, so that its close does not cross a write.
	idleTimeout = 10 * time.Minute
	// replyBytes bounds the replies that are held for clients (rule 21).
	replyBytes = 256 << 20
)

// Config configures a [Proxy].
type Config struct {
	Listen Address
	// Hosts are names and addresses that count as the proxy's own, with any port.
	Hosts []string
	// Upstream must have Servers. Its Logger is replaced, and its hooks are added to.
	Upstream httpapi.Config
	// SocketTLS has TLS spoken over the socket files in Servers, if the first server is one.
	SocketTLS bool
	Logger    *slog.Logger
	// Count, if set, is told of each request when it has been answered. Both words come from a short list.
	Count func(kind, outcome string)
}

// Proxy forwards requests to one cluster.
type Proxy struct {
	listen    Address
	hosts     []string
	servers   []input.API
	transport *httpapi.Transport
	replies   *budget.Budget
	logger    *slog.Logger
	errorLog  *log.Logger
	events    *events
	count     func(kind, outcome string)
	drain     time.Duration
}

// New checks the configuration. It neither listens nor dials.
func New(config Config) (*Proxy, error) {
	if len(config.Upstream.Servers) == 0 {
		return nil, errors.New("httpapi.Config.Servers is empty")
	}
	events := newEvents(config.Logger)
	config.Upstream.Logger, config.Upstream.Hooks = events, events.addTo(config.Upstream.Hooks)
	if config.Count == nil {
		config.Count = func(string, string) {}
	}
	transport, err := httpapi.New(config.Upstream)
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		listen: config.Listen, hosts: config.Hosts, transport: transport, replies: budget.New(replyBytes),
		logger: config.Logger, errorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelWarn),
		events: events, count: config.Count, drain: cmp.Or(config.Upstream.Timeout, defaults.Timeout) + drainMargin,
	}
	p.servers, _ = input.HTTPServers("", config.Upstream.Servers, false) // httpapi has accepted them
	for i, s := range p.servers {
		if p.listen.isServer(s) {
			return nil, fmt.Errorf("httpapi.Config.Servers[%d]: this is the proxy's own address", i)
		}
		p.servers[i].Secure = s.Secure || s.IsSocket() && config.SocketTLS
	}
	return p, nil
}

// Census counts the connections and the polls that the proxy holds.
func (p *Proxy) Census() census.Count { return census.Of(p.transport) }

type connKey struct{}

// Serve serves until ctx ends or the listener fails. It then closes the listener, ends all reads, polls
// and streams, and waits for writes. It fails if it had to give any up. It may be called once.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	running, endReads := context.WithCancel(context.Background())
	defer endReads()
	var requests sync.WaitGroup // Shutdown does not wait for one that was upgraded
	server := &http.Server{
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, ErrorLog: p.errorLog,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			defer requests.Done()
			p.serveRequest(running, w, r, r.Context().Value(connKey{}).(net.Conn))
		}),
	}
	server.RegisterOnShutdown(endReads) // by then, their connections take no further request
	served := make(chan error, 1)
	go func() {
		served <- server.Serve(listener)
		stop()
	}()

	<-ctx.Done()
	p.logger.Info("shutting down; writes in flight may finish")
	var unfinished error
	if !shutDown(server, p.drain) {
		unfinished = fmt.Errorf("gave up on writes that had not finished after %v; they may have been applied", p.drain)
		p.transport.Close() // their clients are told
		shutDown(server, replyTimeout)
		server.Close()
	}
	requests.Wait()
	p.transport.Close()
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return errors.Join(err, unfinished)
	}
	return unfinished
}

// shutDown reports whether all requests ended in time.
func shutDown(server *http.Server, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return !errors.Is(server.Shutdown(ctx), context.DeadlineExceeded)
}
