package consul

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// A name with a leading slash or surrounding space is usually a typing mistake, but Consul's RPC
// port stores and finds it as it is. So such a name is never changed. It is an error only if it
// finds nothing while its clean form finds something.

func cleanName(name string) string { return strings.TrimLeft(strings.TrimSpace(name), "/") }

// misspelt is the error for such a name. It quotes each form.
type misspelt struct{ typed, clean string }

func (m misspelt) Error() string {
	return fmt.Sprintf("nothing matches %s, but %s does: remove the leading slash or the space", m.typed, m.clean)
}

func (misspelt) Unwrap() error { return rpc.ErrInvalid }

// A lookup is a query by name.
type lookup[Req, Reply any] struct {
	method rpc.QueryMethod[Req, Reply]
	// cleaned returns the request with clean names, and whether that is another request.
	cleaned func(Req) (Req, bool)
	quote   func(Req) string
	found   func(*Reply) bool
}

var (
	keyLookup = lookup[KeyRequest, KeyReply]{
		method: KeyGet,
		cleaned: func(req KeyRequest) (KeyRequest, bool) {
			typed := req.Key
			req.Key = cleanName(typed)
			return req, req.Key != typed && req.Key != ""
		},
		quote: func(req KeyRequest) string { return fmt.Sprintf("the key %q", req.Key) },
		found: func(reply *KeyReply) bool { return len(reply.Entries) > 0 },
	}
	prefixLookup = lookup[KeyListRequest, KeyListReply]{
		method: KeyList,
		cleaned: func(req KeyListRequest) (KeyListRequest, bool) {
			typed := req.Prefix
			req.Prefix = cleanName(typed)
			return req, req.Prefix != typed
		},
		quote: func(req KeyListRequest) string { return fmt.Sprintf("the prefix %q", req.Prefix) },
		found: func(reply *KeyListReply) bool { return len(reply.Entries) > 0 },
	}
	serviceLookup = lookup[ServiceRequest, ServiceReply]{
		ServiceGet, ServiceRequest.cleaned, ServiceRequest.quote, func(reply *ServiceReply) bool { return len(reply.Instances) > 0 },
	}
	healthLookup = lookup[ServiceRequest, HealthReply]{
		HealthGet, ServiceRequest.cleaned, ServiceRequest.quote, func(reply *HealthReply) bool { return len(reply.Instances) > 0 },
	}
)

func (r ServiceRequest) cleaned() (ServiceRequest, bool) {
	clean := r
	clean.ServiceName, clean.Tags = cleanName(r.ServiceName), nil
	for _, tag := range r.Tags {
		clean.Tags = append(clean.Tags, strings.TrimSpace(tag))
	}
	return clean, clean.ServiceName != "" && (clean.ServiceName != r.ServiceName || !slices.Equal(clean.Tags, r.Tags))
}

func (r ServiceRequest) quote() string {
	if len(r.Tags) > 0 {
		return fmt.Sprintf("the service %q with tags %q", r.ServiceName, r.Tags)
	}
	return fmt.Sprintf("the service %q", r.ServiceName)
}

func (l lookup[Req, Reply]) call(ctx context.Context, c *Client, req Req) (*Reply, error) {
	reply, err := client.Call(ctx, c.rpc, l.method, req)
	if err == nil && !l.found(reply) {
		err = l.checkEmpty(ctx, c, req)
	}
	if err != nil {
		return nil, err
	}
	return reply, nil
}

func (l lookup[Req, Reply]) watch(ctx context.Context, c *Client, req Req, opts []client.WatchOption) Updates[Reply] {
	updates := client.Watch(ctx, c.rpc, l.method, req, opts...)
	if _, differs := l.cleaned(req); !differs {
		return updates
	}
	return func(yield func(client.Update[Reply], error) bool) {
		meant := false // the name has found something, so it is no mistake
		for update, err := range updates {
			if meant = meant || err == nil && l.found(update.Reply); err == nil && !meant {
				switch doubt := l.checkEmpty(ctx, c, req); {
				case ctx.Err() != nil:
					return
				case errors.As(doubt, new(misspelt)):
					update, err = client.Update[Reply]{}, doubt
				case doubt != nil && !yield(client.Update[Reply]{}, doubt): // the update still follows, as it may not come again
					return
				}
			}
			if !yield(update, err) {
				return
			}
		}
	}
}

// checkEmpty is for a request that has found nothing. It fails if the clean form finds something.
func (l lookup[Req, Reply]) checkEmpty(ctx context.Context, c *Client, req Req) error {
	clean, differs := l.cleaned(req)
	if !differs {
		return nil
	}
	if found, err := l.finds(ctx, c, clean); !found {
		return err
	}
	return &rpc.Error{Method: l.method.Name(), Outcome: rpc.NotApplied, Cause: misspelt{l.quote(req), l.quote(clean)}}
}

// checkWrite is checkEmpty for a write to what req reads.
func (l lookup[Req, Reply]) checkWrite(ctx context.Context, c *Client, req Req) error {
	if _, differs := l.cleaned(req); !differs {
		return nil
	}
	found, err := l.finds(ctx, c, req)
	if !found && err == nil {
		err = l.checkEmpty(ctx, c, req)
	}
	if failed, ok := errors.AsType[*rpc.Error](err); ok {
		return notApplied(failed.Cause)
	}
	return err
}

// finds reads without blocking. What may not be read, or cannot be, counts as not found.
func (l lookup[Req, Reply]) finds(ctx context.Context, c *Client, req Req) (bool, error) {
	any(&req).(query.Request).SetTimeToBlock(0)
	reply, err := client.Call(ctx, c.rpc, l.method, req)
	if errors.Is(err, rpc.ErrPermissionDenied) || errors.Is(err, rpc.ErrUnknownMethod) {
		return false, nil
	}
	return err == nil && l.found(reply), err
}
