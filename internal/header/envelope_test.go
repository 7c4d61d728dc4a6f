package header

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/diff"
)

func TestAnEnvelopeIsPlainKeysThatParseBack(t *testing.T) {
	all := Envelope{Expiry: 1 << 40, RequestID: "id", Metadata: map[string]string{"a": "", "b": "c"}, Stamped: true, Codes: "x y", Finished: true,
		Base: 1 << 63, Version: diff.Version{Digest: 5, Length: 6}, Difference: true}

	encoded := all.AppendTo(AppendReply([]byte("x"), 7, "M", "no"), 1)[1:]

	parsed, err := Parse(encoded)
	require.NoError(t, err)
	assert.Equal(t, Header{Seq: 7, Method: []byte("M"), Error: "no", Envelope: all}, parsed)
	assert.Equal(t, AppendRequest(nil, 1, "M"), new(Envelope).AppendTo(AppendRequest(nil, 1, "M"), 0), "an empty one adds nothing")
}

func TestParseBoundsAnEnvelope(t *testing.T) {
	many := map[string]string{}
	for i := range 1000 {
		many[strconv.Itoa(i)] = ""
	}
	for _, e := range []Envelope{{RequestID: strings.Repeat("x", 65)}, {Metadata: many}, {Metadata: map[string]string{"k": strings.Repeat("x", maxMetadataBytes)}}} {
		_, err := Parse(e.AppendTo(AppendRequest(nil, 1, "M"), 0))
		assert.ErrorIs(t, err, codec.ErrMalformed)
	}
}
