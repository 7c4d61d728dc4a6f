package contender

import (
	"context"
	"crypto/tls"
	"iter"

	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/watch"
)

func connectReusing(addrs []string, config *tls.Config) (Client, error) {
	c, err := connectPunctual(addrs, config)
	return punctualClient{c.(punctualClient).Client, reuseRows}, err
}

func (c punctualClient) Watch(ctx context.Context, seen func(uint64, func() workload.Sum)) error {
	source := func(ctx context.Context, req workload.Request, opts ...client.WatchOption) iter.Seq2[client.Update[nomad.AllocationListReply], error] {
		return client.Watch(ctx, c.Client, listMethod, req, opts...)
	}
	return follow(ctx, watch.Share(ctx, source, workload.NewRequest("", 0), c.watchOptions...), workload.SumOfList, seen)
}

func follow[Reply any](ctx context.Context, shared *watch.Shared[Reply], sum func(*Reply) workload.Sum, seen func(uint64, func() workload.Sum)) error {
	for update, err := range shared.Updates(ctx) {
		if err != nil {
			return err
		}
		seen(any(update.Reply).(query.Reply).QueryMeta().Index, func() workload.Sum { return sum(update.Reply) })
	}
	return ctx.Err()
}
