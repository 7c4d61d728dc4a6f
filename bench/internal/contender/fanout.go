package contender

import (
	"context"
	"crypto/tls"
	"net"
	"sync"

	"google.golang.org/grpc"

	"github.com/punctual/punctual/bench/internal/pb"
	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/server"
)

func serveTopics(l net.Listener, store *workload.Store, config *tls.Config) error {
	s, err := newPunctualServer(l, config)
	if err != nil {
		return err
	}
	keyOf := func(_ context.Context, req *workload.Request) (string, error) {
		if req.MinQueryIndex > 0 {
			store.NoteParked()
		}
		return req.Key, nil
	}
	topics := server.HandleTopics(s, getMethod, keyOf, func(ctx context.Context, key string) (*workload.Reply, error) {
		return store.Get(ctx, new(workload.NewRequest(key, 0)))
	})
	lists := server.HandleTopics(s, listMethod, keyOf, func(context.Context, string) (*nomad.AllocationListReply, error) {
		return store.CopyOfList(), nil
	})
	store.OnWrite(func() {
		topics.WakeAll()
		lists.WakeAll()
	})
	return s.Serve(l)
}

var watchStream = grpc.StreamDesc{StreamName: "Watch", ServerStreams: true}

// watchHandler sends one message, which it prepares once for all streams, and keeps the stream open.
func watchHandler(store *workload.Store) grpc.StreamDesc {
	var (
		prepare    sync.Once
		prepared   grpc.PreparedMsg
		prepareErr error
	)
	desc := watchStream
	desc.Handler = func(_ any, stream grpc.ServerStream) error {
		req := new(pb.Request)
		if err := stream.RecvMsg(req); err != nil {
			return err
		}
		reply, err := store.Get(stream.Context(), new(requestFromProto(req)))
		if err != nil {
			return err
		}
		if prepare.Do(func() { prepareErr = prepared.Encode(stream, replyToProto(reply)) }); prepareErr != nil {
			return prepareErr
		}
		if err := stream.SendMsg(&prepared); err != nil {
			return err
		}
		<-stream.Context().Done()
		return nil
	}
	return desc
}

// streamClient waits for a change on a stream.
type streamClient struct{ grpcClient }

func connectStream(addrs []string, config *tls.Config) (Client, error) {
	c, err := dialGRPC(addrs[0], config)
	return streamClient{c}, err
}

func (c streamClient) Get(ctx context.Context, item *workload.Item, after uint64) error {
	if after == 0 {
		return c.grpcClient.Get(ctx, item, after)
	}
	stream, err := c.conn.NewStream(ctx, &watchStream, "/Store/Watch")
	if err != nil {
		return err
	}
	if err := stream.SendMsg(requestToProto(workload.NewRequest(item.Key, after))); err != nil {
		return err
	}
	reply := new(pb.Reply)
	if err := stream.RecvMsg(reply); err != nil {
		return err
	}
	return item.Check(new(replyFromProto(reply)), after)
}
