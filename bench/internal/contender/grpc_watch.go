package contender

import (
	"context"

	"google.golang.org/grpc"

	"github.com/punctual/punctual/bench/internal/pb"
	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/nomad"
)

var listStream = grpc.StreamDesc{StreamName: "Lists", ServerStreams: true}

// listHandler sends the whole list after each edit, to one watcher.
func listHandler(store *workload.Store) grpc.StreamDesc {
	desc := listStream
	desc.Handler = func(_ any, stream grpc.ServerStream) error {
		edited := make(chan struct{}, 1)
		store.OnWrite(func() { edited <- struct{}{} })
		for {
			if err := stream.SendMsg(listToProto(store.CopyOfList())); err != nil {
				return err
			}
			select {
			case <-edited:
			case <-stream.Context().Done():
				return nil
			}
		}
	}
	return desc
}

func (c grpcClient) Watch(ctx context.Context, seen func(uint64, func() workload.Sum)) error {
	stream, err := c.conn.NewStream(ctx, &listStream, "/Store/Lists")
	if err != nil {
		return err
	}
	for {
		list := new(pb.ListReply)
		if err := stream.RecvMsg(list); err != nil {
			return err
		}
		seen(list.Index, func() (sum workload.Sum) {
			tasks := map[string]nomad.TaskState{}
			for _, a := range list.Allocations {
				row := rowFromProto(a, tasks)
				sum = sum.AddRow(&row)
			}
			return sum
		})
	}
}
