package contender

import (
	"context"
	"crypto/tls"
	"net"
	"net/rpc"
	"reflect"

	"github.com/hashicorp/go-msgpack/v2/codec"
	msgpackrpc "github.com/hashicorp/net-rpc-msgpackrpc/v2"
	"github.com/hashicorp/yamux"

	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/nomad"
)

// The first byte of a connection and of a stream, in Nomad's dialect.
const (
	tlsByte       = 0x04
	multiplexByte = 0x06
	callByte      = 0x01
)

var handle = func() *codec.MsgpackHandle {
	h := new(codec.MsgpackHandle)
	h.RawToString, h.TimeNotBuiltin = true, true
	h.MapType = reflect.TypeFor[map[string]any]()
	return h
}()

// newCodec buffers both ways, and lasts as long as its stream.
func newCodec(stream net.Conn) *msgpackrpc.MsgpackCodec {
	return msgpackrpc.NewCodecFromHandle(true, true, stream, handle)
}

// incumbentClient has one session, and one call at a time on each stream. It
// neither retries nor checks a context.
type incumbentClient struct {
	session *yamux.Session
	idle    chan *incumbentStream
}

type incumbentStream struct {
	*yamux.Stream
	codec rpc.ClientCodec
}

func connectIncumbent(addrs []string, config *tls.Config) (Client, error) {
	conn, err := net.Dial("tcp", addrs[0])
	if err != nil {
		return nil, err
	}
	if config != nil {
		if _, err := conn.Write([]byte{tlsByte}); err != nil {
			return nil, err
		}
		conn = tls.Client(conn, config)
	}
	if _, err := conn.Write([]byte{multiplexByte}); err != nil {
		return nil, err
	}
	session, err := yamux.Client(conn, yamux.DefaultConfig())
	return &incumbentClient{session, make(chan *incumbentStream, idleLimit)}, err
}

func (c *incumbentClient) Get(_ context.Context, item *workload.Item, after uint64) error {
	req, reply := workload.NewRequest(item.Key, after), new(workload.Reply)
	if err := c.call(getMethod.Name(), &req, reply); err != nil {
		return err
	}
	return item.Check(reply, after)
}

func (c *incumbentClient) List(_ context.Context, check workload.ListCheck) error {
	req, reply := workload.NewRequest("", 0), new(nomad.AllocationListReply)
	if err := c.call(listMethod.Name(), &req, reply); err != nil {
		return err
	}
	return check.CheckReply(reply)
}

func (c *incumbentClient) call(method string, req, reply any) error {
	s, err := c.stream()
	if err != nil {
		return err
	}
	if err := msgpackrpc.CallWithCodec(s.codec, method, req, reply); err != nil {
		_ = s.Close() // the call's error says more
		return err
	}
	s.Shrink() // Nomad and Consul let an idle stream keep no receive buffer
	select {
	case c.idle <- s:
		return nil
	default:
		return s.Close()
	}
}

func (c *incumbentClient) stream() (*incumbentStream, error) {
	select {
	case s := <-c.idle:
		return s, nil
	default:
	}
	s, err := c.session.OpenStream()
	if err != nil {
		return nil, err
	}
	_, err = s.Write([]byte{callByte})
	return &incumbentStream{s, newCodec(s)}, err
}
