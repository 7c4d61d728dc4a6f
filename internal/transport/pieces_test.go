package transport

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/header"
	"github.com/punctual/punctual/internal/rig/wiretest"
)

func TestOnlyALongReplyInPiecesIsLeftToGather(t *testing.T) {
	const apart = 100 * time.Microsecond
	for name, want := range map[string]struct {
		frameBytes, frames int
		pauses             bool
	}{
		"long":         {pieceBytes, 100, true},
		"short":        {pieceBytes, manyPieces - 1, false},
		"other frames": {2 * pieceBytes, 50, false},
	} {
		wiretest.Bubble(t, func(t *testing.T) {
			size := want.frameBytes * want.frames
			reply := binary.BigEndian.AppendUint32(append(header.AppendReply(nil, 1, "", ""), 0xdb), uint32(size))
			reply = append(reply, make([]byte, size)...)
			c := connect(t, keepAlive, func(p peer) {
				p.serve(func(f frame, _ []byte) {
					if !f.hasBody() {
						return
					}
					p.send(frame{kind: kindWindow, flags: flagACK, stream: f.stream})
					due := time.Now()
					for piece := range slices.Chunk(reply, want.frameBytes) {
						due = due.Add(apart) // it catches up after a pause, as if the pipe had a buffer
						time.Sleep(time.Until(due))
						_, _ = p.Write(append(frame{kind: kindData, stream: f.stream, length: uint32(len(piece))}.append(nil), piece...))
					}
				})
			})
			start := time.Now()
			_, err := call(t.Context(), c, 1)
			require.NoError(t, err, name)

			late := time.Since(start) - time.Duration(want.frames+1)*apart
			assert.Equal(t, want.pauses, late > 0, name)
			assert.LessOrEqual(t, late, piecesPause, name)
		})
	}
}
