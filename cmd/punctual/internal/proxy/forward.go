package proxy

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/rpc"
)

// serveRequest ends the request when running does, unless it is a write that has no reply yet.
func (p *Proxy) serveRequest(running context.Context, w http.ResponseWriter, r *http.Request, conn net.Conn) {
	if status, reason := p.refusal(r, conn.LocalAddr()); status != 0 {
		p.logger.Warn("refused a request", "reason", reason)
		p.count(kindOf(r), "refused")
		writeError(w, status, reason)
		return
	}

	ctx, cancel := context.WithCancel(p.replies.With(r.Context(), func() { conn.Close() }))
	defer cancel()
	r = r.WithContext(ctx)
	stopWatching := func() bool { return false }
	defer func() { stopWatching() }()
	endAtShutdown := func() {
		stopWatching()
		stopWatching = context.AfterFunc(running, func() {
			cancel()
			_ = conn.SetDeadline(time.Now().Add(replyTimeout)) // fails only if it is closed
		})
	}
	if !isWrite(r) {
		endAtShutdown()
	}

	w.Header()["Content-Type"] = nil // or net/http would guess one that the server did not send
	forwarder := httputil.ReverseProxy{
		Rewrite: p.rewrite, Transport: p.transport, FlushInterval: -1, ErrorLog: p.errorLog,
		ModifyResponse: func(reply *http.Response) error {
			endAtShutdown() // httpapi has read the whole reply, unless it is a stream
			p.count(kindOf(r), outcomeOf(reply.StatusCode))
			redirectToProxy(reply.Header, p.servers)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { p.fail(w, r, err, running.Err() != nil) },
	}
	forwarder.ServeHTTP(w, r)
}

func isWrite(r *http.Request) bool { return kindOf(r) == "write" }

// kindOf asks the table that httpapi asks.
func kindOf(r *http.Request) string {
	_, path := dialect.SplitPrefix(r.URL.Path)
	params := r.URL.Query()
	switch api := dialect.Describe(r.Method, path, params, r.Header.Get("Upgrade")); {
	case api.Kind == rpc.KindWrite:
		return "write"
	case api.Has(dialect.Stream):
		return "stream"
	case api.Kind == rpc.KindQuery && dialect.AsksToBlock(params):
		return "poll"
	default:
		return "read"
	}
}

// outcomeOf takes a 404 for an answer like any other: that is how both products say that an item does not exist.
func outcomeOf(status int) string {
	switch {
	case status >= http.StatusInternalServerError:
		return "server_error"
	case status >= http.StatusBadRequest && status != http.StatusNotFound:
		return "rejected"
	default:
		return "ok"
	}
}

// rewrite takes only the path and the query from the client's URL. It names the
// first server, which thus answers for the paths that belong to one agent.
func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	first, in := p.servers[0].URL("", ""), r.In.URL
	// The query is the client's own: httputil drops a parameter that it cannot parse, which may be a write's condition.
	r.Out.URL = &url.URL{Scheme: first.Scheme, Host: first.Host, Path: in.Path, RawPath: in.RawPath, RawQuery: in.RawQuery}
	r.Out.Host = ""
	if r.Out.Body != nil {
		r.Out.Body = clientBody{r.Out.Body}
	}
	r.Out.Header.Del("Expect") // the proxy answers that itself
	if r.Out.Header.Get("Accept-Encoding") == "" {
		r.Out.Header.Set("Accept-Encoding", "identity") // or net/http asks for gzip, under which a server may hold a stream back
	}
}
