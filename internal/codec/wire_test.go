package codec

import (
	"errors"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/stretchr/testify/require"
)

var errUnfinished = errors.New("the value is unfinished")

// wide takes a kilobyte, however little of it is sent.
type wide struct {
	Name string
	Rest [126]uint64
}

// encoded returns go-msgpack's encoding of v.
func encoded(t require.TestingT, v any) []byte {
	var wire []byte
	require.NoError(t, msgpack.NewEncoderBytes(&wire, newHandle()).Encode(v))
	return wire
}

func libraryDecoded(wire []byte, into any) error {
	return msgpack.NewDecoderBytes(wire, newHandle()).Decode(into)
}

func arrayOf(n int, element string) []byte {
	return append(appendArrayHeader(nil, n), strings.Repeat(element, n)...)
}

func nested(depth int) []byte { return []byte(strings.Repeat("\x91", depth) + "\xc0") }

// scanInSteps gives a Scanner step more bytes at a time, and reports how many it had at the end.
func scanInSteps(wire []byte, step, maxBytes int) (v Value, given int, err error) {
	var s Scanner
	for {
		given = min(given+step, len(wire))
		v, ok, err := s.Scan(wire[:given:given], maxBytes)
		switch {
		case ok || err != nil:
			return v, given, err
		case given == len(wire):
			return v, given, errUnfinished
		}
	}
}

func scanAndDecode[T any](wire []byte, into *T) error {
	v, _, err := scanInSteps(wire, len(wire), 256<<20)
	if err != nil {
		return err
	}
	return Decode(v, into)
}

// decodeDynamic is scanAndDecode for a type that is known only at run time.
func decodeDynamic(wire []byte, into any) error {
	v, _, err := scanInSteps(wire, len(wire), 256<<20)
	if err != nil {
		return err
	}
	target := reflect.ValueOf(into).Elem()
	return decode(v, planFor(target.Type()), target)
}

func estimateSize(wire []byte, into any) (float64, *fieldError) {
	s := sizeEstimator{reader: reader{bytes: wire}, limit: math.Inf(1)}
	f := s.value(planFor(reflect.TypeOf(into).Elem()), false)
	return s.total, f
}

func decoded[T any](t *testing.T, wire []byte) T {
	t.Helper()
	var v T
	require.NoError(t, scanAndDecode(wire, &v))
	return v
}

// into makes a target type a value, for tables.
func into[T any](wire []byte) error { return scanAndDecode(wire, new(T)) }

// allocated returns how many bytes f allocates.
func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}
