package header

import (
	"bytes"
	"math"
	"strings"
	"testing"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/codec"
)

// A request and its reply, as exchanged with Nomad.
const (
	leaderRequest = "\x82\xa3Seq\x01\xadServiceMethod\xadStatus.Leader"
	leaderReply   = "\x83\xa5Error\xa0\xa3Seq\x01\xadServiceMethod\xadStatus.Leader"
)

func TestHeadersAreThoseOnTheWire(t *testing.T) {
	assert.Equal(t, "x"+leaderRequest, string(AppendRequest([]byte("x"), 1, "Status.Leader")))
	assert.Equal(t, "x"+leaderReply, string(AppendReply([]byte("x"), 1, "Status.Leader", "")))
}

func TestHeadersMatchGoMsgpackAndParseBack(t *testing.T) {
	h := new(msgpack.MsgpackHandle)
	h.Canonical = true
	check := func(got []byte, fields map[string]any, want Header) {
		var wire []byte
		require.NoError(t, msgpack.NewEncoderBytes(&wire, h).Encode(fields))
		require.Equal(t, wire, got)
		parsed, err := Parse(got)
		require.NoError(t, err)
		require.Equal(t, want, parsed)
	}
	for _, seq := range []uint64{0, 127, 128, 255, 256, 65535, 65536, math.MaxUint32, math.MaxUint32 + 1, math.MaxUint64} {
		for _, n := range []int{0, 31, 32, 65535, 65536} {
			method, text := strings.Repeat("m", n), strings.Repeat("e", n)
			check(AppendRequest(nil, seq, method),
				map[string]any{"Seq": seq, "ServiceMethod": method}, Header{Seq: seq, Method: []byte(method)})
			check(AppendReply(nil, seq, method, text),
				map[string]any{"Seq": seq, "ServiceMethod": method, "Error": text}, Header{Seq: seq, Method: []byte(method), Error: text})
			check(AppendStreamOpen(nil, method), map[string]any{"Headers": true, "Method": method}, Header{Method: []byte(method), Headers: true})
			check(AppendStreamAck(nil, text, false), map[string]any{"Error": text}, Header{Error: text})
			check(AppendStreamAck(nil, text, true), map[string]any{"Error": text, "Headers": true}, Header{Error: text, Headers: true})
		}
	}
}

var otherForms = map[string]Header{
	"\x80": {},
	"\x83\xa3Seq\xc0\xa5Error\xc0\xa6Method\xc0":            {},
	"\xde\x00\x01\xa3Seq\xd1\x01\x00":                       {Seq: 256},
	"\xdf\x00\x00\x00\x01\xd9\x05Error\xc4\x02no":           {Error: "no"},
	"\x83\xa1x\x92\x81\xa3Seq\x09\xc3\xa3Seq\x02\xa0\xd4ab": {Seq: 2},
}

func TestParseTakesAnyFormatAndSkipsUnknownKeys(t *testing.T) {
	for wire, want := range otherForms {
		got, err := Parse([]byte(wire))
		require.NoError(t, err, "%q", wire)
		assert.Equal(t, want, got, "%q", wire)
	}
}

func TestParseSaysWhatIsWrong(t *testing.T) {
	for wire, want := range map[string]string{
		"HTTP/1.1 400":                      "is not a map",
		"\xc0":                              "is not a map",
		"\x81\x01\x01":                      "has a key that is not a string",
		"\xdf\xff\xff\xff\xff":              "has a key that is not a string",
		"\x81\xa3Seq\xff":                   "has a Seq that is not an unsigned integer",
		"\x81\xa3Seq\xd0\x80":               "has a Seq that is not an unsigned integer",
		"\x81\xa6Method\x01":                "has a method that is not a string",
		"\x81\xa5Error\xdb\xff\xff\xff\xff": "has an Error that is not a string",
		"\x81\xa1x\xc1":                     "has a field \"x\" that cannot be read",
		"\x80\x80":                          "is followed by more bytes",
	} {
		_, err := Parse([]byte(wire))
		assert.ErrorIs(t, err, codec.ErrMalformed, "%q", wire)
		assert.ErrorContains(t, err, want, "%q", wire)
	}
	for n := range len(leaderReply) {
		_, err := Parse([]byte(leaderReply[:n]))
		assert.ErrorIs(t, err, codec.ErrMalformed, "cut at %d", n)
	}
}

func exchange(buf []byte) error {
	request, err := Parse(AppendRequest(buf[:0:100], 1000, "Job.List"))
	if err != nil {
		return err
	}
	_, err = Parse(AppendReply(buf[100:100], request.Seq, "Job.List", ""))
	return err
}

func TestExchangeDoesNotAllocate(t *testing.T) {
	buf := make([]byte, 200)
	var err error
	assert.Zero(t, testing.AllocsPerRun(100, func() { err = exchange(buf) }))
	require.NoError(t, err)
}

func BenchmarkExchange(b *testing.B) {
	buf := make([]byte, 200)
	for b.Loop() {
		if err := exchange(buf); err != nil {
			b.Fatal(err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(leaderRequest))
	f.Add([]byte(leaderReply))
	for wire := range otherForms {
		f.Add([]byte(wire))
	}

	f.Fuzz(func(t *testing.T, wire []byte) {
		got, err := Parse(wire)
		if err != nil {
			require.ErrorIs(t, err, codec.ErrMalformed)
		}

		var s codec.Scanner
		v, _, scanErr := s.Scan(wire, len(wire))
		if scanErr != nil && err == nil {
			require.ErrorContains(t, scanErr, "deep", "only a field's depth is counted differently")
			return
		}
		var want struct {
			Seq                          uint64
			ServiceMethod, Method, Error string
		}
		if v.Len() < len(wire) || codec.Decode(v, &want) != nil || wire[0] == 0xc0 {
			require.True(t, err != nil || bytes.IndexByte(wire, 0xc0) > 0, "only Parse takes nil for a key")
			return
		}
		require.NoError(t, err)
		require.Equal(t, want.Seq, got.Seq)
		require.Equal(t, want.Error, got.Error)
		require.Contains(t, []string{want.ServiceMethod, want.Method}, string(got.Method))
	})
}

func TestStringsYieldsTheStringFieldsOfAMap(t *testing.T) {
	const value = "\x85\xa1a\xa1x\xa1n\x07\xa1m\x81\xa1a\xa1y\xa1e\xa0\xa1b\xa1z"
	for size := range len(value) + 1 {
		got := ""
		for key, text := range Strings([]byte(value[:size])) {
			got += string(key) + "=" + string(text) + " "
		}
		assert.Contains(t, []string{"", "a=x ", "a=x b=z "}, got, "cut to %d bytes", size)
		assert.Equal(t, size == len(value), got == "a=x b=z ")
	}
}
