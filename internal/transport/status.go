package transport

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/input"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

var _ route.Link = (*Conn)(nil)

// Leader asks the server who leads the region, or its own if that is "".
func (c *Conn) Leader(ctx context.Context, region string) (string, error) {
	leader, err := ask[string](ctx, c, "Status.Leader", region)
	if errors.Is(err, rpc.ErrUnknownMethod) || errors.Is(err, rpc.ErrMalformed) && !errors.Is(err, route.ErrLost) {
		return "", route.ErrNoLeaderCheck
	}
	return leader, err
}

// Peers asks the server for its peers, and leaves out any whose address is malformed.
func (c *Conn) Peers(ctx context.Context) ([]route.Address, error) {
	peers, err := ask[[]string](ctx, c, "Status.Peers", "")
	if err != nil {
		return nil, err
	}
	var addrs []route.Address
	for _, peer := range peers[:min(len(peers), route.MaxServers)] {
		if addr, err := input.RPCServer(peer, c.spec); err == nil {
			addrs = append(addrs, addr)
		}
	}
	return addrs, nil
}

// statusRequest is answered from the memory of the server that receives it, with no token and no leader.
type statusRequest struct {
	AllowStale bool
	Region     string `codec:",omitempty"`
	Datacenter string `codec:",omitempty"`
}

// ask makes one attempt at a question of the client's own, unseen by the hooks.
// It waits for KeepAlive, and for as long as the connection is busy.
func ask[Reply any](ctx context.Context, c *Conn, method, region string) (answer Reply, err error) {
	until := time.Now().Add(c.KeepAlive())
	var x Exchange
	defer x.End()
	if err := x.Begin(ctx, c, liveness.Read, time.Time{}, &liveness.Wait{Until: until}); err != nil {
		return answer, err
	}
	request := x.Request(method, nil)
	defer request.Free()
	if request.Bytes, err = codec.Append(request.Bytes, &statusRequest{true, region, region}); err != nil {
		return answer, err
	}
	if err := x.Send(ctx, request.Bytes, "", &liveness.Wait{Until: until}); err != nil {
		return answer, err
	}
	sent := time.Now()
	reply, err := x.Receive(ctx, until, time.Time{})
	if err != nil {
		return answer, err
	}
	c.NoteRoundTrip(time.Since(sent))
	if reply.Failure != "" {
		return answer, &rpc.ServerError{Message: dialect.Unmarked(reply.Failure), Class: c.spec.Classify(reply.Failure).Class}
	}
	err = codec.Decode(reply.Body, &answer)
	return answer, err
}

// Region returns the server's own region. Among several, that is the one whose peers are the server's own.
func (c *Conn) Region(ctx context.Context) (string, error) {
	names, err := ask[[]string](ctx, c, c.spec.RegionsMethod, "")
	if err != nil {
		return "", err
	}
	if len(names) == 1 {
		return names[0], nil
	}
	own, err := ask[[]string](ctx, c, "Status.Peers", "")
	if err != nil {
		return "", err
	}
	for _, name := range names {
		// A region that cannot be reached is not the server's own.
		if peers, err := ask[[]string](ctx, c, "Status.Peers", name); err == nil && len(peers) > 0 && route.SameElements(peers, own) {
			return name, nil
		}
	}
	return "", errors.Join(ctx.Err(), fmt.Errorf("%w: cannot tell which of %q is the server's region; configure it", rpc.ErrUnavailable, names))
}
