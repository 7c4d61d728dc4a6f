package contender

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"

	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/codec"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
)

// The echo contender moves as many bytes as the msgpack bodies have, and encodes nothing
// while it is timed. A message is an item's number, an index, a length and the body.
const (
	echoHeader = 4 + 8 + 4
	listNumber = 1<<32 - 1
)

type echoBodies struct{ request, reply []byte }

func encodeItems() ([]echoBodies, error) {
	bodies := make([]echoBodies, len(workload.Items))
	for i, item := range workload.Items {
		req := workload.NewRequest(item.Key, 0)
		reply := workload.Reply{Meta: query.Meta{Index: workload.FirstIndex, KnownLeader: true}, Key: item.Key, Value: item.Value}
		var reqErr, replyErr error
		bodies[i].request, reqErr = codec.Append(nil, &req)
		bodies[i].reply, replyErr = codec.Append(nil, &reply)
		if err := errors.Join(reqErr, replyErr); err != nil {
			return nil, err
		}
	}
	return bodies, nil
}

// listBody has the length of the encoded list but not its bytes, which differ
// from one process to the next with the order of its maps.
func listBody(list *nomad.AllocationListReply) ([]byte, error) {
	body, err := codec.Append(nil, list)
	if err != nil {
		return nil, err
	}
	_, err = rand.NewChaCha8([32]byte{}).Read(body)
	return body, err
}

// echoConn carries one call at a time, with one system call each way if it is small.
type echoConn struct {
	net.Conn
	reader *bufio.Reader
	buf    []byte
}

func newEchoConn(conn net.Conn) *echoConn {
	return &echoConn{Conn: conn, reader: bufio.NewReaderSize(conn, 256)}
}

func (c *echoConn) send(number uint32, index uint64, body []byte) error {
	c.buf = binary.BigEndian.AppendUint32(c.buf[:0], number)
	c.buf = binary.BigEndian.AppendUint64(c.buf, index)
	c.buf = binary.BigEndian.AppendUint32(c.buf, uint32(len(body)))
	c.buf = append(c.buf, body...)
	_, err := c.Write(c.buf)
	return err
}

// receive returns a body that is valid until the next send.
func (c *echoConn) receive() (number uint32, index uint64, body []byte, err error) {
	if body, err = c.read(echoHeader); err != nil {
		return 0, 0, nil, err
	}
	number, index = binary.BigEndian.Uint32(body), binary.BigEndian.Uint64(body[4:])
	body, err = c.read(int(binary.BigEndian.Uint32(body[12:])))
	return number, index, body, err
}

func (c *echoConn) read(n int) ([]byte, error) {
	c.buf = slices.Grow(c.buf[:0], n)[:n]
	_, err := io.ReadFull(c.reader, c.buf)
	return c.buf, err
}

func serveEcho(l net.Listener, store *workload.Store, config *tls.Config) error {
	items, itemsErr := encodeItems()
	list, listErr := listBody(store.List)
	if err := errors.Join(itemsErr, listErr); err != nil {
		return err
	}
	answer := func(c *echoConn) error {
		number, after, _, err := c.receive()
		switch {
		case err != nil:
			return err
		case int64(number) >= int64(len(items)):
			return c.send(number, workload.FirstIndex, list)
		case after == 0:
			return c.send(number, workload.FirstIndex, items[number].reply)
		}
		req := workload.NewRequest(workload.Items[number].Key, after)
		reply, err := store.Get(context.Background(), &req)
		if err != nil {
			return err
		}
		return c.send(number, reply.Index, items[number].reply)
	}
	return acceptEach(secureListener(l, config), func(conn net.Conn) {
		for c := newEchoConn(conn); answer(c) == nil; {
			continue
		}
	})
}

type echoClient struct {
	addr  string
	tls   *tls.Config
	idle  chan *echoConn
	items []echoBodies

	listOnce sync.Once
	list     []byte
	listErr  error
}

func connectEcho(addrs []string, config *tls.Config) (Client, error) {
	items, err := encodeItems()
	return &echoClient{addr: addrs[0], tls: config, idle: make(chan *echoConn, idleLimit), items: items}, err
}

func (c *echoClient) Get(ctx context.Context, item *workload.Item, after uint64) error {
	return c.call(ctx, uint32(item.Number), after, c.items[item.Number])
}

func (c *echoClient) List(ctx context.Context, check workload.ListCheck) error {
	c.listOnce.Do(func() { c.list, c.listErr = listBody(workload.List(check.Rows)) })
	if c.listErr != nil {
		return c.listErr
	}
	return c.call(ctx, listNumber, 0, echoBodies{c.items[0].request, c.list})
}

func (c *echoClient) call(ctx context.Context, number uint32, after uint64, bodies echoBodies) error {
	var conn *echoConn
	select {
	case conn = <-c.idle:
	default:
		raw, err := dialSecurely(ctx, c.addr, c.tls)
		if err != nil {
			return err
		}
		conn = newEchoConn(raw)
	}
	if err := conn.exchange(number, after, bodies); err != nil {
		return errors.Join(err, conn.Close())
	}
	select {
	case c.idle <- conn:
		return nil
	default:
		return conn.Close()
	}
}

func (c *echoConn) exchange(number uint32, after uint64, bodies echoBodies) error {
	if err := c.send(number, after, bodies.request); err != nil {
		return err
	}
	_, index, body, err := c.receive()
	if err == nil && (index <= after || !bytes.Equal(body, bodies.reply)) {
		err = errors.New("wrong reply")
	}
	return err
}
