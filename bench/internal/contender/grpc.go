package contender

import (
	"context"
	"crypto/tls"
	"math"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/punctual/punctual/bench/internal/pb"
	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/nomad"
)

func serveGRPC(l net.Listener, store *workload.Store, config *tls.Config) error {
	return serveGRPCWith(l, store, config)
}

func serveGRPCWith(l net.Listener, store *workload.Store, config *tls.Config, opts ...grpc.ServerOption) error {
	list := listToProto(store.List) // once: a gRPC service would keep its data in this form
	s := grpc.NewServer(append(opts, grpc.Creds(grpcCredentials(config)))...)
	s.RegisterService(&grpc.ServiceDesc{
		ServiceName: "Store",
		Methods: []grpc.MethodDesc{
			unary("Get", func(ctx context.Context, req *pb.Request) (any, error) {
				plain := requestFromProto(req)
				reply, err := store.Get(ctx, &plain)
				if err != nil {
					return nil, err
				}
				return replyToProto(reply), nil
			}),
			unary("List", func(context.Context, *pb.Request) (any, error) { return list, nil }),
		},
		Streams: []grpc.StreamDesc{watchHandler(store), listHandler(store)},
	}, nil)
	return s.Serve(l)
}

// unary does what a generated stub does when there is no interceptor.
func unary(name string, handler func(context.Context, *pb.Request) (any, error)) grpc.MethodDesc {
	return grpc.MethodDesc{
		MethodName: name,
		Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			req := new(pb.Request)
			if err := decode(req); err != nil {
				return nil, err
			}
			return handler(ctx, req)
		},
	}
}

type grpcClient struct{ conn *grpc.ClientConn }

func connectGRPC(addrs []string, config *tls.Config) (Client, error) {
	return dialGRPC(addrs[0], config)
}

func grpcCredentials(config *tls.Config) credentials.TransportCredentials {
	if config == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(config)
}

func dialGRPC(addr string, config *tls.Config, opts ...grpc.CallOption) (grpcClient, error) {
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithNoProxy(),
		grpc.WithTransportCredentials(grpcCredentials(config)),
		grpc.WithDefaultCallOptions(append(opts, grpc.StaticMethod(), grpc.MaxCallRecvMsgSize(math.MaxInt32))...))
	return grpcClient{conn}, err
}

func (c grpcClient) Get(ctx context.Context, item *workload.Item, after uint64) error {
	reply := new(pb.Reply)
	if err := c.conn.Invoke(ctx, "/Store/Get", requestToProto(workload.NewRequest(item.Key, after)), reply); err != nil {
		return err
	}
	plain := replyFromProto(reply)
	return item.Check(&plain, after)
}

func (c grpcClient) List(ctx context.Context, check workload.ListCheck) error {
	reply := new(pb.ListReply)
	if err := c.conn.Invoke(ctx, "/Store/List", requestToProto(workload.NewRequest("", 0)), reply); err != nil {
		return err
	}
	return check.Check(len(reply.Allocations), func(i int) nomad.Allocation { return rowFromProto(reply.Allocations[i], map[string]nomad.TaskState{}) })
}
