package transport

import (
	"io"
	"time"
)

const (
	// Nomad and Consul send a reply as they encode it, in frames of pieceBytes and a shorter last one.
	pieceBytes = 4 << 10
	// After manyPieces in a row, a reader that has caught up with the server pauses for piecesPause. It reads fewPieces between two pauses.
	manyPieces, fewPieces = 32, 6
	piecesPause           = time.Millisecond
	// A read that takes leastWait has found the socket empty. Its length cannot tell, since TLS gives one record at a time.
	leastWait = 30 * time.Microsecond
)

// pieces lets those of a long reply gather in the socket. To wake for each takes more CPU than to decode them.
type pieces struct {
	inARow   int
	isSplit  bool // the next frame is the rest of the last
	caughtUp bool
}

// noteFrame is told of each frame that has a body, and whether some of that is yet to come.
func (p *pieces) noteFrame(length uint32, isSplit bool) {
	switch {
	case p.isSplit:
	case length == pieceBytes:
		p.inARow++
	default:
		p.inARow = 0
	}
	p.isSplit = isSplit
}

func (p *pieces) read(from io.Reader, buf []byte) (int, error) {
	if p.inARow < manyPieces {
		p.caughtUp = false
		return from.Read(buf)
	}
	if p.caughtUp {
		p.inARow = manyPieces - fewPieces
		time.Sleep(piecesPause)
	}
	start := time.Now()
	n, err := from.Read(buf)
	p.caughtUp = time.Since(start) >= leastWait
	return n, err
}
