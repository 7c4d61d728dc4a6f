package transport

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/yamux"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/wiretest"
)

// These tests use yamux alone. Each checks something that this package needs and
// that yamux does not promise, so that a new version which breaks it is noticed.

// bareYamux is a client session whose peer reads everything and sends only what the test says.
type bareYamux struct {
	*yamux.Session
	conn    *hookedConn
	peer    peer
	granted map[uint32]int // window growth by stream; read it after synctest.Wait
}

// hookedConn runs a function once, at the start of a read.
type hookedConn struct {
	net.Conn
	beforeRead atomic.Pointer[func()]
}

func (c *hookedConn) Read(b []byte) (int, error) {
	if hook := c.beforeRead.Swap(nil); hook != nil {
		(*hook)()
	}
	return c.Conn.Read(b)
}

// assume runs check, and fails with the assumption if it returns false or blocks.
func assume(t *testing.T, assumption string, check func(y *bareYamux) bool) {
	wiretest.Bubble(t, func(t *testing.T) {
		near, far := net.Pipe()
		conn := &hookedConn{Conn: near}
		session, err := yamux.Client(conn, yamuxConfig(true))
		require.NoError(t, err)
		defer session.Close()
		y := &bareYamux{Session: session, conn: conn, peer: peer{far}, granted: map[uint32]int{}}
		go y.peer.serve(func(f frame, _ []byte) { y.granted[f.stream] += int(f.length) })

		result := make(chan bool, 1)
		go func() { result <- check(y) }()
		holds := false
		select {
		case holds = <-result:
		case <-time.After(time.Second):
		}
		if !holds {
			t.Errorf("THIS VERSION OF YAMUX IS NOT SAFE TO USE: internal/transport assumes that %s", assumption)
		}
	})
}

// deliver acknowledges a stream and sends body on it, with no request before it.
func (y *bareYamux) deliver(s *yamux.Stream, body []byte) {
	_, _ = y.peer.Write(append(frame{kind: kindData, flags: flagACK, stream: s.StreamID(), length: uint32(len(body))}.append(nil), body...))
}

func reads(s *yamux.Stream, want []byte) bool {
	got := make([]byte, len(want))
	_, err := io.ReadFull(s, got)
	return err == nil && bytes.Equal(got, want)
}

func TestYamuxOpensAndClosesWithoutWaitingForThePeer(t *testing.T) {
	assume(t, "OpenStream and Stream.Close return without an answer from the peer", func(y *bareYamux) bool {
		for range maxOpens {
			if s, err := y.OpenStream(); err != nil || s.Close() != nil {
				return false
			}
		}
		return true
	})
}

func TestYamuxNeedNotSeeTheDataThatWeSend(t *testing.T) {
	assume(t, "a stream that was never written to can be read, and its window grows as it is", func(y *bareYamux) bool {
		s, err := y.OpenStream()
		if err != nil {
			return false
		}
		body := bytes.Repeat([]byte{7}, window)
		y.deliver(s, body)
		ok := reads(s, body)
		time.Sleep(100 * time.Millisecond) // yamux may delay its writes
		synctest.Wait()
		return ok && y.granted[s.StreamID()] > 0
	})
}

func TestYamuxLetsItsOwnReadEmptyAStream(t *testing.T) {
	assume(t, "a stream can be read from inside the session's own read of the connection", func(y *bareYamux) bool {
		s, err := y.OpenStream()
		if err != nil {
			return false
		}
		body, result := bytes.Repeat([]byte{7}, window), make(chan bool, 1)
		y.deliver(s, body)
		synctest.Wait()
		y.conn.beforeRead.Store(new(func() { result <- reads(s, body) }))
		y.deliver(s, nil)
		return <-result
	})
}

func TestYamuxClosesOnlyOurHalfOfAStream(t *testing.T) {
	assume(t, "a stream can still be read after Stream.Close", func(y *bareYamux) bool {
		s, err := y.OpenStream()
		if err != nil || s.Close() != nil {
			return false
		}
		y.deliver(s, []byte("late"))
		return reads(s, []byte("late"))
	})
}

func TestYamuxKeepsWhatCameBeforeAReadError(t *testing.T) {
	assume(t, "a read error closes the session, and the data that came before it can still be read", func(y *bareYamux) bool {
		s, err := y.OpenStream()
		if err != nil {
			return false
		}
		y.deliver(s, []byte("last"))
		y.peer.Close()
		<-y.CloseChan()
		synctest.Wait()
		return reads(s, []byte("last"))
	})
}

func TestYamuxClosesTheConnectionWhenItGivesUp(t *testing.T) {
	assume(t, "a peer that sends more than a stream's window makes yamux close the connection", func(y *bareYamux) bool {
		s, err := y.OpenStream()
		if err != nil {
			return false
		}
		y.deliver(s, make([]byte, replyWindow))
		_, _ = y.peer.Write(append(frame{kind: kindData, stream: s.StreamID(), length: 1}.append(nil), 0))
		time.Sleep(100 * time.Millisecond)
		_, err = y.peer.Write(frame{kind: kindWindow, stream: s.StreamID()}.append(nil))
		return err != nil
	})
}
