package transport

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/punctual/punctual/rpc"
)

const (
	// A connection reads into inboxSize bytes while idleInboxSize would not do.
	inboxSize     = 32 << 10
	idleInboxSize = 2 << 10
	// maxPings is how many of the peer's pings are answered in a second.
	maxPings = 100
)

// inbox is what yamux reads from. It passes on whole frames only, splitting one
// that has arrived in part, because yamux locks a stream while it reads its frame.
type inbox struct {
	conn   *Conn
	source io.Reader
	idle   [idleInboxSize]byte
	large  *[inboxSize]byte // nil while reads are small
	filled int              // by the last read
	ready  []byte           // frames that yamux has yet to read
	carry  []byte           // the header, or part of it, that the next bytes belong to
	pieces pieces

	pingSecond    time.Duration
	pingsAnswered int // in that second

	arrivals []arrival // the frames put in ready, until their streams are told
}

// arrival is a frame and the stream that it belongs to.
type arrival struct {
	stream *Stream
	frame  frame
}

func newInbox(conn *Conn, source io.Reader) *inbox {
	return &inbox{conn: conn, source: source, carry: make([]byte, 0, frameSize)}
}

func (in *inbox) Read(p []byte) (int, error) {
	for len(in.ready) == 0 {
		// yamux has read these frames, and has usually stored their data too. If it
		// reads ahead, it has not, and a read of the stream waits until it has. That is
		// safe even here: yamux cannot wait for this Read, which might never return.
		for _, a := range in.arrivals {
			a.stream.noteFrame(a.frame)
		}
		clear(in.arrivals)
		in.arrivals = in.arrivals[:0]

		if err := in.fill(); err != nil {
			in.conn.Lose(err)
			return 0, err
		}
	}
	n := copy(p, in.ready)
	in.ready = in.ready[n:]
	return n, nil
}

// fill reads once, and leaves in ready the frames that are meant for yamux.
func (in *inbox) fill() error {
	buf := in.buffer()
	carried := copy(buf, in.carry)
	n, err := in.pieces.read(in.source, buf[carried:])
	if n == 0 {
		return err
	}
	in.conn.NoteRead()

	in.ready, in.carry, in.filled = buf[:0], in.carry[:0], carried+n
	rest := buf[:in.filled]
	var fins []byte
	data := 0
	for len(rest) >= frameSize {
		f := parseFrame(rest)
		if !f.valid() {
			return fmt.Errorf("%w: not a yamux frame: % x", rpc.ErrMalformed, rest[:frameSize])
		}
		if f.hasBody() {
			if len(rest) == frameSize {
				break
			}
			data += int(f.length)
			in.pieces.noteFrame(f.length, f.size() > len(rest))
			f = in.split(f, rest)
		}
		body := rest[frameSize:f.size()]
		rest = rest[f.size():]
		if keep, err := in.route(f); err != nil {
			return err
		} else if !keep {
			continue
		}
		if f.kind == kindWindow {
			f.length = 0 // yamux does not see the data that uses the window, so its count would overflow
		} else if f.hasBody() && f.flags&flagFIN != 0 {
			// yamux acts on a FIN before it stores the frame's data. A read in between would get EOF.
			f.flags &^= flagFIN
			fins = frame{kind: kindWindow, flags: flagFIN, stream: f.stream}.append(fins)
		}
		in.ready = append(f.append(in.ready), body...)
	}
	in.carry = append(in.carry, rest...)
	in.ready = append(in.ready, fins...)
	if data > 0 && in.conn.caller != nil {
		in.conn.NoteData(data)
	}
	return nil
}

var largeInboxes = sync.Pool{New: func() any { return new([inboxSize]byte) }}

// buffer guesses from the last read how large the next will be.
func (in *inbox) buffer() []byte {
	if in.filled >= idleInboxSize {
		if in.large == nil {
			in.large = largeInboxes.Get().(*[inboxSize]byte)
		}
		return in.large[:]
	}
	if in.large != nil {
		largeInboxes.Put(in.large)
		in.large, in.ready = nil, nil
	}
	return in.idle[:]
}

// split cuts the frame at the start of b down to the part of its body that b
// holds, and carries a header for the remainder.
func (in *inbox) split(f frame, b []byte) frame {
	arrived := uint32(len(b) - frameSize)
	if arrived >= f.length {
		return f
	}
	const closing = flagFIN | flagRST
	in.carry = frame{flags: f.flags & closing, stream: f.stream, length: f.length - arrived}.append(in.carry)
	f.flags &^= closing
	f.length = arrived
	return f
}

// route acts on a frame, and reports whether yamux should see it too.
func (in *inbox) route(f frame) (keep bool, err error) {
	switch {
	case f.kind == kindPing && f.flags&flagSYN != 0:
		in.answerPing(f.length) // yamux would start a goroutine for each
	case f.kind == kindPing:
		in.conn.Pong(f.length)
	case f.kind == kindGoAway && f.length != 0:
		return false, fmt.Errorf("the peer ended the session with yamux error %d", f.length)
	case f.kind == kindGoAway:
		in.conn.peerLeaving()
	default:
		stream, err := in.conn.streamFor(f)
		if stream == nil {
			return false, err
		}
		in.arrivals = append(in.arrivals, arrival{stream, f})
		return true, nil
	}
	return false, nil
}

func (in *inbox) answerPing(id uint32) {
	if callee := in.conn.callee; callee != nil && in.pingsAnswered == 0 && id == firstPing.length {
		callee.ownClient.Store(true) // yamux numbers its pings from 0
	}
	if second := in.conn.Age().Truncate(time.Second); second != in.pingSecond {
		in.pingSecond, in.pingsAnswered = second, 0
	}
	if in.pingsAnswered < maxPings {
		in.pingsAnswered++
		in.conn.out.send(frame{kind: kindPing, flags: flagACK, length: id}, nil)
	}
}
