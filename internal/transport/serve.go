package transport

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/route"
)

// stallTimeout is how long a server waits on a client that is in the middle of
// sending a request, or of reading a reply.
const stallTimeout = 30 * time.Second

// Context ends when either end closes a server's stream, or its connection ends.
func (s *Stream) Context() context.Context { return s.ctx }

// Wanted ends when nobody will read the stream's reply. Package client closes a stream only to abandon it.
// Another client may close its half, and still read.
func (s *Stream) Wanted() context.Context {
	if s.conn.callee.ownClient.Load() {
		return s.ctx
	}
	return s.conn.Context()
}

// ReadType returns the stream's first byte, in a dialect that has one.
func (s *Stream) ReadType() (byte, error) {
	if !s.conn.spec.TypedStreams {
		return dialect.CallStream, nil
	}
	for {
		failure := s.failure()
		if err := s.pull(); err != nil {
			return 0, err
		}
		if s.in.partial() {
			s.in.start++
			return s.in.buf.Bytes[0], nil
		}
		if failure != nil {
			return 0, failure
		}
		if err := s.await(context.Background(), time.Now().Add(stallTimeout), nil); err != nil {
			return 0, err
		}
	}
}

// ReadHeader waits for the next request, for as long as the stream is open. The
// header's Method is valid until the stream is read again.
func (s *Stream) ReadHeader() (header.Header, error) {
	value, err := s.read(maxHeaderBytes, false)
	if err != nil {
		return header.Header{}, err
	}
	return s.parseHeader(value)
}

// ReadBody waits for the body that follows a header. It is valid until [Stream.Release].
func (s *Stream) ReadBody(maxBytes int) (codec.Value, error) { return s.read(maxBytes, true) }

func (s *Stream) read(maxBytes int, expected bool) (codec.Value, error) {
	for {
		value, ok, err := s.next(maxBytes)
		if ok || err != nil {
			return value, err
		}
		s.Release()
		if !expected && !s.in.partial() {
			<-s.ready
		} else if err := s.await(context.Background(), time.Now().Add(stallTimeout), nil); err != nil {
			return value, err
		}
	}
}

// Write sends a reply or a frame.
func (s *Stream) Write(p []byte) error { return s.writeAll(p, nil) }

// WriteUncopied is Write for a large p. It waits for the socket to take the last of p, and
// reports whether it has. If not, the connection still refers to p, which must never change.
func (s *Stream) WriteUncopied(p []byte) (taken bool, err error) {
	if err := s.writeAll(p, s); err != nil {
		return false, err
	}
	for until := time.Now().Add(stallTimeout); s.uncopied.Load() > 0; {
		if err := s.conn.Err(); err != nil || !time.Now().Before(until) {
			return false, err
		}
		_ = s.await(context.Background(), until, nil) // its only error is that until has come
	}
	return true, nil
}

func (s *Stream) writeAll(p []byte, owner *Stream) (err error) {
	for {
		if owner != nil && s.Wanted().Err() != nil {
			return cmp.Or(s.conn.Err(), route.ErrStreamEnded)
		}
		if p, err = s.write(p, false, owner); err != nil || len(p) == 0 {
			return err
		}
		out := s.conn.out
		sent := out.sent.Load()
		err = s.awaitRoom(context.Background(), time.Now().Add(stallTimeout))
		// On a slow link a reply can wait long for its turn, while the client reads all that it can.
		waitsItsTurn := errors.Is(err, route.ErrOverdue) && out.sent.Load() != sent && out.backlog.Load() > 0
		if err != nil && !waitsItsTurn {
			return err
		}
	}
}
