package contender

import (
	"crypto/tls"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	"github.com/punctual/punctual/bench/internal/workload"
)

func serveVTProto(l net.Listener, store *workload.Store, config *tls.Config) error {
	return serveGRPCWith(l, store, config, grpc.ForceServerCodecV2(vtCodec{}))
}

func connectVTProto(addrs []string, config *tls.Config) (Client, error) {
	return dialGRPC(addrs[0], config, grpc.ForceCodecV2(vtCodec{}))
}

// vtCodec uses vtprotobuf's generated code, with grpc-go's pool of buffers.
type vtCodec struct{}

type vtMessage interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

func (vtCodec) Name() string { return "proto" }

func (vtCodec) Marshal(v any) (mem.BufferSlice, error) {
	m, pool := v.(vtMessage), mem.DefaultBufferPool()
	buf := pool.Get(m.SizeVT())
	_, err := m.MarshalToSizedBufferVT(*buf)
	return mem.BufferSlice{mem.NewBuffer(buf, pool)}, err
}

func (vtCodec) Unmarshal(data mem.BufferSlice, v any) error {
	buf := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buf.Free()
	return v.(vtMessage).UnmarshalVT(buf.ReadOnlyData())
}
