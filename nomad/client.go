package nomad

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/rpc"
)

// Client calls the servers of a Nomad cluster. It is safe for concurrent use.
type Client struct {
	rpc       *client.Client
	namespace string
}

// New checks cfg and returns a client. It does not dial.
func New(cfg Config) (*Client, error) {
	clientConfig, err := cfg.clientConfig()
	if err != nil {
		return nil, err
	}
	c, err := client.New(clientConfig)
	if err != nil {
		return nil, err
	}
	return &Client{rpc: c, namespace: cmp.Or(strings.TrimSpace(cfg.Namespace), DefaultNamespace)}, nil
}

// Close ends every call and watch, and releases the connections.
func (c *Client) Close() error { return c.rpc.Close() }

// RPC returns the client beneath c. It sends c's token and region, but knows
// nothing of namespaces: [Call] and [Watch] add that.
func (c *Client) RPC() *client.Client { return c.rpc }

// Call is [client.Call], in c's namespace unless req names one.
// Req must embed [Scope].
func Call[Req, Reply any, PReq scoped[Req]](ctx context.Context, c *Client, m rpc.Method[Req, Reply], req Req) (*Reply, error) {
	PReq(&req).fillNamespace(c.namespace)
	if v, ok := any(&req).(interface{ validate() error }); ok && m != nil {
		if err := v.validate(); err != nil {
			return nil, notApplied(m.Name(), err)
		}
	}
	if registration, ok := any(&req).(*NodeRegisterRequest); ok && m != nil {
		declare := rpc.Write[nodeRegistration, Reply]
		if m.Kind() == rpc.KindIdempotent {
			declare = rpc.Idempotent[nodeRegistration, Reply]
		}
		return client.Call(ctx, c.rpc, declare(m.Name()), registration.withCores())
	}
	reply, err := client.Call(ctx, c.rpc, m, req)
	if err != nil {
		return nil, err
	}
	if err := checkReply[Req, Reply, PReq](ctx, c, m, req, reply, isEmpty(reply)); err != nil {
		return nil, err
	}
	return reply, nil
}

// Watch is [client.Watch], in c's namespace unless req names one.
// Req must embed [Scope].
//
// It follows the whole list in one reply, whatever PerPage says. An update that is only a page becomes an error.
func Watch[Req, Reply any, PReq scoped[Req]](ctx context.Context, c *Client, m rpc.QueryMethod[Req, Reply], req Req, opts ...client.WatchOption) Updates[Reply] {
	PReq(&req).fillNamespace(c.namespace)
	if paged, ok := any(&req).(pager); ok {
		_, perPage, token := paged.paging()
		if *perPage = 0; *token != "" {
			return func(yield func(client.Update[Reply], error) bool) {
				yield(client.Update[Reply]{}, &rpc.Error{Outcome: rpc.NotApplied, Cause: errOnePage})
			}
		}
	}
	updates := client.Watch(ctx, c.rpc, m, req, opts...)
	return func(yield func(client.Update[Reply], error) bool) {
		var found, reset bool
		for update, err := range updates {
			reset = reset || update.Reset // also that of an update that gave way to an error
			if err == nil && nextToken(update.Reply) != "" {
				err = &rpc.Error{Method: m.Name(), Cause: errOnePage}
			} else if err == nil {
				found = found || !isEmpty(update.Reply) // a name that has matched once is not mistyped
				err = checkReply[Req, Reply, PReq](ctx, c, m, req, update.Reply, !found)
			}
			if err != nil {
				if !yield(client.Update[Reply]{}, err) {
					return
				}
				continue
			}
			update.Reset, reset = reset, false
			if !yield(update, nil) {
				return
			}
		}
	}
}

var errOnePage = fmt.Errorf("%w: a watch cannot follow one page of a list; leave PerPage and NextToken empty", rpc.ErrInvalid)

// checkReply finds the replies that a server gives with no error, but that do not answer what was meant.
func checkReply[Req, Reply any, PReq scoped[Req]](ctx context.Context, c *Client, m rpc.Method[Req, Reply], req Req, reply *Reply, doubtNames bool) error {
	err := checkPage(&req, reply)
	if err == nil && doubtNames {
		err = checkNames[Req, Reply, PReq](ctx, c, m, req)
	}
	if err != nil {
		return &rpc.Error{Method: m.Name(), Cause: err}
	}
	return nil
}

// followUpTimeout bounds a read that the caller did not ask for.
const followUpTimeout = time.Second

// followUp makes a read that only refines another call's result. It checks nothing.
func followUp[Req, Reply any](ctx context.Context, c *Client, m rpc.Method[Req, Reply], req Req) (*Reply, error) {
	if ctx != nil { // a nil one is reported by the call
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, followUpTimeout)
		defer cancel()
	}
	return client.Call(ctx, c.rpc, m, req)
}

func notApplied(method string, cause error) error {
	return &rpc.Error{Method: method, Outcome: rpc.NotApplied, Cause: cause}
}

// Updates is what a watch yields: the present state, then each change.
// [client.Watch] says when it yields an error and when it ends.
type Updates[Reply any] = iter.Seq2[client.Update[Reply], error]
