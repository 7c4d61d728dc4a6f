//go:build !release

package worker

import (
	"bytes"
	"context"
	"errors"
	"net"
	"time"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/diff"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/transport"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

func init() { roles["Crowd"] = new(crowdRole) }

// Crowd is a worker with many watchers of a topic's list, each on a connection of its own. They send what a watch
// sends, but share one copy of the list, since thousands would not fit in memory.
type Crowd struct{ *Process }

// CrowdConfig says what a crowd watches.
type CrowdConfig struct {
	Server   string
	Watchers int
}

// StartCrowd returns once the list has been read. The caller kills it.
func StartCrowd(ctx context.Context, config CrowdConfig) (*Crowd, error) {
	p, _, err := start[None](ctx, "", "", "Crowd.Start", config)
	return &Crowd{p}, err
}

// Poll has each watcher send its next poll.
func (c *Crowd) Poll(ctx context.Context) error {
	_, err := call[None](ctx, c.Process, "Crowd.Poll", None{})
	return err
}

// Receive waits for the answers, which must all be the same, and returns the sum of the list that they give.
func (c *Crowd) Receive(ctx context.Context) (workload.Sum, error) {
	return call[workload.Sum](ctx, c.Process, "Crowd.Receive", None{})
}

const crowdMaxBytes = 1 << 30

type crowdRole struct {
	conns    []*transport.Conn
	polls    []transport.Exchange
	index    uint64
	digest   uint64
	contents []byte
}

func (c *crowdRole) Start(config CrowdConfig, _ *None) error {
	spec, err := dialect.Of(rpc.Nomad)
	if err != nil {
		return err
	}
	// A watch's leader check and pings cost the server the same whether or not anything changes, so they are left out.
	dialer := transport.Dialer{Spec: spec, Net: new(net.Dialer).DialContext, Timeout: callTimeout, KeepAlive: time.Hour, IdleTimeout: time.Hour, MaxReplyBytes: crowdMaxBytes}
	for range config.Watchers {
		conn, err := dialer.Dial(context.Background(), config.Server, "", callTimeout)
		if err != nil {
			return err
		}
		c.conns = append(c.conns, conn)
	}
	c.polls = make([]transport.Exchange, 1)
	defer func() { c.polls = make([]transport.Exchange, config.Watchers) }()
	return errors.Join(c.Poll(None{}, nil), c.Receive(None{}, new(workload.Sum)))
}

func (c *crowdRole) Poll(None, *None) (err error) {
	ctx, wait := context.Background(), &liveness.Wait{Until: time.Now().Add(callTimeout)}
	for i := range c.polls {
		x := &c.polls[i]
		if err := x.Begin(ctx, c.conns[i], liveness.Read, time.Time{}, wait); err != nil {
			return err
		}
		request := x.Request(contender.ListMethod, &header.Envelope{Base: c.digest})
		if request.Bytes, err = codec.Append(request.Bytes, new(workload.NewRequest("", c.index))); err != nil {
			return err
		}
		if err := x.Send(ctx, request.Bytes, "", wait); err != nil {
			return err
		}
		request.Free()
	}
	return nil
}

func (c *crowdRole) Receive(_ None, sum *workload.Sum) error {
	var first []byte
	var topic transport.Topic
	for i := range c.polls {
		x := &c.polls[i]
		reply, err := x.Receive(context.Background(), time.Now().Add(callTimeout), time.Time{})
		switch {
		case err != nil:
			return err
		case x.Topic == nil:
			return errors.New("a reply has no version: " + reply.Failure)
		case i == 0:
			first, topic = bytes.Clone(reply.Body.Bytes()), *x.Topic
		case *x.Topic != topic || !bytes.Equal(reply.Body.Bytes(), first):
			return errors.New("two watchers got different answers")
		}
		x.End()
	}
	body, _, err := new(codec.Scanner).Scan(first, len(first))
	if topic.Difference {
		_, body, err = diff.Rebuild(nil, c.contents, body.Text(), topic.Version, crowdMaxBytes)
	}
	var list nomad.AllocationListReply
	if err := errors.Join(err, codec.Decode(body, &list)); err != nil {
		return err
	}
	c.index, c.digest, c.contents, *sum = list.Index, topic.Version.Digest, topic.Version.In(body.Bytes()), workload.SumOfList(&list)
	return nil
}
