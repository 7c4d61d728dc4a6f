package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/frontend"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/rig/wiretest"
	wire "github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/rpc"
)

const (
	// serverHeader says which server answered. Real ones do not, and package httpapi does not look.
	serverHeader = "X-Sim-Server"
	originHeader = "X-Sim-Origin" // not in the body, which is empty for an empty state
	readAtHeader = "X-Sim-Read-At"
	putBody      = "the value"
)

// pathOf is /v1/namespace/callab for Sim.Callab. Both products have such a path, and it blocks.
func pathOf(m clustertest.Method) string {
	return "/v1/namespace/" + strings.ToLower(strings.TrimPrefix(m.Name(), "Sim."))
}

func methodOf(name string) string { return "Sim." + strings.ToUpper(name[:1]) + name[1:] }

func headerOf(spec *dialect.Spec, name string) string { return "X-" + spec.Name + "-" + name }

// withHTTP is a test whose cluster speaks HTTP.
type withHTTP struct {
	*testing.T
	w *world
}

// FrontEnd serves HTTP until the server stops.
func (t withHTTP) FrontEnd(clients frontend.Listener) frontend.Listener {
	server := wiretest.Listen(t.T)
	go func() {
		spec, _ := dialect.Of(t.w.dialect) // the cluster has accepted it
		dialer := wire.Dialer{Spec: spec, Net: server.Dial, Timeout: never, KeepAlive: never, IdleTimeout: never, MaxReplyBytes: 1 << 30}
		conn, err := dialer.Dial(context.Background(), "", "", never)
		if err != nil {
			return // it has been stopped already
		}
		defer conn.Close(rpc.ErrClosed)
		api := &http.Server{Handler: (&httpServer{spec, clients.Addr().String(), t.w.acls, conn}).routes()}
		defer api.Close()
		_ = api.Serve(&limited{Listener: clients, w: t.w})
	}()
	return server
}

// limited hangs up past the schedule's limit. As in Nomad and Consul, a connection counts until its handler has returned.
type limited struct {
	net.Listener
	w    *world
	open int // guarded by the world
}

func (l *limited) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || l.w.limit == 0 {
			return conn, err
		}
		if l.add(1) {
			return &limitedConn{conn, sync.OnceFunc(func() { l.add(-1) })}, nil
		}
		conn.Close()
	}
}

func (l *limited) add(n int) (admitted bool) {
	l.w.locked(func() {
		if admitted = l.open+n <= l.w.limit; admitted {
			l.open += n
			l.w.loads = append(l.w.loads, load{l.Addr().String(), l.w.now(), l.open})
		}
	})
	return admitted
}

type limitedConn struct {
	net.Conn
	leave func()
}

func (c *limitedConn) Close() error {
	c.leave()
	return c.Conn.Close()
}

// httpServer is one server's HTTP API. As in Nomad and Consul, each request becomes
// one RPC to that same server, which is not retried and goes on when its client has gone.
type httpServer struct {
	spec *dialect.Spec
	addr string
	acls bool
	conn *wire.Conn // takes no time, and suffers no fault
}

func (s *httpServer) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/status/leader", s.leader)
	mux.HandleFunc("GET /v1/status/peers", func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, `["a peer"]`) })
	mux.HandleFunc("GET /v1/acl/replication", s.aclReplication)
	mux.HandleFunc("GET /v1/kv/{name}", s.get)
	mux.HandleFunc("GET /v1/namespace/{name}", s.get)
	mux.HandleFunc("PUT /v1/namespace/{name}", s.put)
	return mux
}

func (s *httpServer) leader(rw http.ResponseWriter, r *http.Request) {
	var leader string
	if req, ok := readQuery(rw, r); ok && callRPC(s, rw, "Status.Leader", &req, &leader) {
		fmt.Fprintf(rw, "%q", leader)
	}
}

func (s *httpServer) aclReplication(rw http.ResponseWriter, _ *http.Request) {
	if s.acls {
		fmt.Fprint(rw, `{"Enabled": false}`)
	} else {
		http.Error(rw, "ACL support disabled", http.StatusUnauthorized)
	}
}

func (s *httpServer) get(rw http.ResponseWriter, r *http.Request) {
	var reply getReply
	rw.Header().Set(readAtHeader, fmt.Sprint(time.Now().UnixNano()))
	if req, ok := readQuery(rw, r); ok && callRPC(s, rw, methodOf(r.PathValue("name")), &req, &reply) {
		rw.Header().Set(headerOf(s.spec, "Index"), fmt.Sprint(reply.Index))
		rw.Header().Set(headerOf(s.spec, "KnownLeader"), fmt.Sprint(reply.KnownLeader))
		rw.Header().Set(originHeader, fmt.Sprint(reply.Origin.run, reply.Origin.version))
		_, _ = rw.Write(reply.Padding)
	}
}

func (s *httpServer) put(rw http.ResponseWriter, r *http.Request) {
	var reply putReply
	if body, err := io.ReadAll(r.Body); err != nil || string(body) != putBody {
		http.Error(rw, "Invalid body", http.StatusBadRequest)
	} else if callRPC(s, rw, methodOf(r.PathValue("name")), &putRequest{}, &reply) {
		rw.Header().Set(headerOf(s.spec, "Index"), fmt.Sprint(reply.Index))
	}
}

func readQuery(rw http.ResponseWriter, r *http.Request) (req getRequest, ok bool) {
	params := r.URL.Query()
	var badIndex, badWait error
	req.MinQueryIndex, badIndex = strconv.ParseUint(cmp.Or(params.Get("index"), "0"), 10, 64)
	req.MaxQueryTime, badWait = time.ParseDuration(cmp.Or(params.Get("wait"), "0"))
	req.AllowStale = params.Has("stale")
	if badIndex != nil || badWait != nil {
		http.Error(rw, "Invalid index or wait time", http.StatusBadRequest)
		return req, false
	}
	return req, true
}

// callRPC reports whether the RPC succeeded. If not, it has answered with the error's text.
func callRPC[Req, Reply any](s *httpServer, rw http.ResponseWriter, method string, req *Req, reply *Reply) bool {
	rw.Header().Set(serverHeader, s.addr)
	failure, err := exchange(s.conn, method, req, reply)
	if err != nil {
		panic(http.ErrAbortHandler) // the server has stopped
	}
	switch class := s.spec.Classify(failure).Class; {
	case failure == "":
		return true
	case errors.Is(class, rpc.ErrPermissionDenied):
		rw.WriteHeader(http.StatusForbidden)
	case errors.Is(class, rpc.ErrRateLimited):
		rw.WriteHeader(http.StatusTooManyRequests)
	default:
		rw.WriteHeader(http.StatusInternalServerError)
	}
	fmt.Fprint(rw, failure)
	return false
}

func exchange[Req, Reply any](conn *wire.Conn, method string, req *Req, reply *Reply) (failure string, err error) {
	ctx := context.Background()
	var x wire.Exchange
	defer x.End()
	if err := x.Begin(ctx, conn, liveness.Read, time.Time{}, &liveness.Wait{}); err != nil {
		return "", err
	}
	request := x.Request(method, nil)
	defer request.Free()
	if request.Bytes, err = codec.Append(request.Bytes, req); err != nil {
		return "", err
	}
	if err := x.Send(ctx, request.Bytes, "", &liveness.Wait{}); err != nil {
		return "", err
	}
	answer, err := x.Receive(ctx, time.Time{}, time.Time{})
	if err != nil || answer.Failure != "" {
		return answer.Failure, err
	}
	return "", codec.Decode(answer.Body, reply)
}
