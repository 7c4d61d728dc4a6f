package httpconn

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/punctual/punctual/rpc"
)

const (
	// smallBody is the size up to which a reply is read with no regard to a budget.
	smallBody = 64 << 10
	// A body of unknown length is read in chunks that double from firstChunk to largestChunk, so that none is copied.
	firstChunk, largestChunk = 512, 256 << 10
)

var errNobodyWaits = errors.New("nobody waits for the reply")

// readBody reads the whole reply, so that one which is cut short can be retried.
func (t *Trip) readBody() error {
	source, length := t.Reply.Body, t.Reply.ContentLength
	defer source.Close()
	defer t.charge.Finish()
	t.chunks = t.oneChunk[:0]
	if !t.hasBody || source == http.NoBody {
		return nil
	}
	for next := firstChunk; ; next = min(2*next, largestChunk) {
		if length > int64(t.MaxBytes) || t.Size > t.MaxBytes {
			t.Abort() // or closing the body might read on
			return fmt.Errorf("%w: the reply has more than %d bytes; see httpapi.Config.MaxReplyBytes", rpc.ErrTooLarge, t.MaxBytes)
		}
		if length >= 0 {
			next = int(min(length-int64(t.Size), largestChunk)) + 1 // one more, to meet the end
		}
		if t.Size+next > smallBody && !t.charge.Grow(next) {
			t.Abort()
			return errNobodyWaits
		}
		chunk, err := fill(make([]byte, next), source)
		if t.chunks, t.Size = append(t.chunks, chunk), t.Size+len(chunk); err == io.EOF && t.Size <= t.MaxBytes { //nolint:errorlint // a cut body gives another
			return nil
		} else if err != nil && t.Size <= t.MaxBytes {
			return err
		}
	}
}

// fill is io.ReadFull, but tells the end of a body from a cut.
func fill(chunk []byte, source io.Reader) (_ []byte, err error) {
	n := 0
	for read := 0; n < len(chunk) && err == nil; n += read {
		read, err = source.Read(chunk[n:])
	}
	return slices.Clip(chunk[:n]), err
}

// Body returns a new reader of a reply that has been read whole.
func (t *Trip) Body() io.ReadCloser { return &body{rest: t.chunks} }

type body struct {
	chunk []byte
	rest  [][]byte
}

func (b *body) Read(p []byte) (int, error) {
	for len(b.chunk) == 0 {
		if len(b.rest) == 0 {
			return 0, io.EOF
		}
		b.chunk, b.rest = b.rest[0], b.rest[1:]
	}
	n := copy(p, b.chunk)
	b.chunk = b.chunk[n:]
	return n, nil
}

func (b *body) Close() error { return nil }
