package httpconn

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/socket"
)

// watchedSocket reports every read, and counts writes, which shows whether a request was sent.
type watchedSocket struct {
	net.Conn
	noteRead func(n int)

	closed chan struct{}
	opened time.Time
	readAt atomic.Int64 // since then
	// writes is the count of writes times two, plus one once the socket is closed. So none begins after the close.
	writes atomic.Int64
	// unanswered counts the requests that may change something, and have had no reply.
	unanswered atomic.Int32
	// mayRefuse is set from a TLS handshake to the next read. Under TLS 1.3, that is when a server refuses a certificate.
	mayRefuse atomic.Bool
}

func (s *watchedSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.readAt.Store(int64(time.Since(s.opened)))
		s.mayRefuse.Store(false)
		s.noteRead(n)
	}
	return n, err
}

func (s *watchedSocket) Write(p []byte) (int, error) {
	for {
		if n := s.writes.Load(); n%2 == 1 {
			return 0, net.ErrClosed
		} else if s.writes.CompareAndSwap(n, n+2) {
			break
		}
	}
	n, err := s.Conn.Write(p)
	if err != nil && s.mayRefuse.Load() && isHangUp(err) {
		return len(p), nil // the read fails too, but first gets the server's reason
	}
	return n, err
}

func (s *watchedSocket) Close() error {
	s.shut(false)
	return nil
}

// shut discards the unsent bytes of a write in any case (rule 10).
func (s *watchedSocket) shut(reset bool) {
	if s.writes.Or(1)%2 == 0 {
		close(s.closed)
		socket.Close(s.Conn, reset || s.unanswered.Load() > 0)
	}
}

// closeWrite tells the server that nobody waits, and leaves it to say when it has let go.
func (s *watchedSocket) closeWrite() {
	if half, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // if it fails, so does the read
	}
}

func (s *watchedSocket) lastRead() time.Time { return s.opened.Add(time.Duration(s.readAt.Load())) }
func (s *watchedSocket) written() int64      { return s.writes.Load() / 2 }
