package codec

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each test here gives go-msgpack alone the same kind of input, as a control.

// little is more than a refusal allocates, with the planning of its type.
const little = 256 << 10

func TestExtensionThatClaimsAHugeLengthAllocatesNothing(t *testing.T) {
	const claim = "\xc9\x04\x00\x00\x00\xff" // a time of 64 MiB
	assert.Less(t, allocated(func() {
		assert.ErrorIs(t, into[time.Time]([]byte("\xc9\xff\xff\xff\xff\xffabc")), ErrTooLarge)
		assert.ErrorIs(t, into[any]([]byte(claim)), errUnfinished)
	}), little)

	assert.GreaterOrEqual(t, allocated(func() {
		assert.Error(t, msgpack.NewDecoder(strings.NewReader(claim), newHandle()).Decode(new(any)))
	}), 64<<20, "control")
}

// selfMap is a Selfer that trusts the peer to send a map.
type selfMap struct{ m map[any]any }

func (s *selfMap) CodecEncodeSelf(e *msgpack.Encoder) { e.MustEncode(s.m) }
func (s *selfMap) CodecDecodeSelf(d *msgpack.Decoder) { d.MustDecode(&s.m) }

func TestRunOfEmptyExtensionsDoesNotOverflowTheStack(t *testing.T) {
	run := strings.Repeat("\xc7\x00\x01", 1<<18)
	inputs := map[string]func(decode func([]byte, any) error) error{
		"bare":        func(decode func([]byte, any) error) error { return decode([]byte(run), new(any)) },
		"in a string": func(decode func([]byte, any) error) error { return decode(appendString(nil, run), new(selfMap)) },
	}
	const control = "CODEC_TEST_OVERFLOW"
	defer debug.SetMaxStack(debug.SetMaxStack(8 << 20))
	if name := os.Getenv(control); name != "" {
		t.Fatal("survived:", inputs[name](libraryDecoded))
	}

	for name, input := range inputs {
		assert.ErrorIs(t, input(decodeDynamic), ErrMalformed, name)

		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), control+"="+name)
		out, err := child.CombinedOutput()
		require.Error(t, err)
		assert.True(t, bytes.Contains(out, []byte("stack overflow")), "control, %s: %.300s", name, out)
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	type list []list
	assert.ErrorIs(t, into[any](nested(1<<20)), ErrTooLarge)
	assert.ErrorIs(t, into[list](nested(1<<20)), ErrTooLarge)
	assert.ErrorIs(t, into[struct{}](append([]byte("\x81\xa1x"), nested(1<<20)...)), ErrTooLarge)

	assert.NoError(t, into[list](nested(maxDepth)))
	assert.NoError(t, libraryDecoded(nested(10*maxDepth), new(list)), "control")
}

type generated struct{ Rows []wide }

func (g *generated) CodecEncodeSelf(e *msgpack.Encoder) { e.MustEncode(struct{ Rows []wide }(*g)) }
func (g *generated) CodecDecodeSelf(d *msgpack.Decoder) { d.MustDecode((*struct{ Rows []wide })(g)) }

type Wide = wide

func TestSmallItemsForLargeTypesAreRefusedBeforeTheyAreAllocated(t *testing.T) {
	const n, limit = 20_000, 8 << 20
	nils, empties := string(arrayOf(n, "\xc0")), string(arrayOf(n, "\x80"))
	entries := appendMapHeader(nil, n)
	for i := range n {
		entries = append(appendInt(entries, int64(i)), nilByte)
	}

	for name, c := range map[string]struct {
		wire   string
		target func() any
	}{
		"structs":            {nils, func() any { return new([]wide) }},
		"pointers":           {empties, func() any { return new([]*wide) }},
		"map elements":       {string(entries), func() any { return new(map[int]wide) }},
		"many short slices":  {string(arrayOf(n, "\x91\xc0")), func() any { return new([][]wide) }},
		"many small maps":    {string(arrayOf(n, "\x81\x01\xc0")), func() any { return new([]map[int][16]uint64) }},
		"untyped maps":       {string(arrayOf(2*n, "\x81\xa0\xc0")), func() any { return new(any) }},
		"byte arrays":        {string(arrayOf(n, "\xa1x")), func() any { return new([]*[1024]byte) }},
		"embedded pointers":  {string(arrayOf(n, "\x81\xa4Name\xa0")), func() any { return new([]struct{ *Wide }) }},
		"in a Selfer":        {"\x81\xa4Rows" + nils, func() any { return new(generated) }},
		"in it, by position": {"\x91" + nils, func() any { return new(generated) }},
		"in it, as a map":    {"\x81\xa4Rows" + string(appendMapHeader(nil, n/2)) + nils[3:], func() any { return new(generated) }},
		"in a tuple":         {"\x91" + nils, func() any { return new(tuple[[]wide]) }},
	} {
		t.Run(name, func(t *testing.T) {
			wire := []byte(c.wire)
			v, _, err := scanInSteps(wire, len(wire), maxLen)
			require.NoError(t, err)
			target := reflect.ValueOf(c.target()).Elem()
			assert.Less(t, allocated(func() { err = decode(v.WithMaxDecoded(limit), planFor(target.Type()), target) }), little)
			require.ErrorIs(t, err, ErrTooLarge)

			assert.Greater(t, allocated(func() { assert.NoError(t, libraryDecoded(wire, c.target())) }), limit, "control")
		})
	}
}

func TestSizeLimitIsExactAndNamesTheField(t *testing.T) {
	type reply struct{ Groups map[string][]wide }
	wire := func(rows int) []byte {
		return append([]byte("\x81\xa6Groups\x81\xa3web"), arrayOf(rows, "\xc0")...)
	}
	const fit = growthFloor / (1024 - growthFactor)

	require.NoError(t, into[reply](wire(fit-1)))
	err := into[reply](wire(fit + 1))
	require.ErrorIs(t, err, ErrTooLarge)
	assert.Contains(t, err.Error(), `field Groups["web"]: a message of 67669 bytes would decode to more than 69274272`)
}

func TestSparseAndSmallRowsAreWithinTheLimit(t *testing.T) {
	const rows = 100_000
	id := string(appendString(nil, uuid(1)))
	assert.NoError(t, into[[]wide](arrayOf(rows, "\x81\xa4Name"+id)), "a kilobyte from an ID alone")
	assert.NoError(t, into[any](arrayOf(rows, "\x81\xa2id\x01")), "small objects")

	type sparse struct {
		Name string     `codec:",omitempty"`
		Rest [1000]byte `codec:"-"`
	}
	assert.NoError(t, into[[]sparse](encoded(t, make([]sparse, 60_000))), "a kilobyte from nothing")
	assert.NoError(t, into[[]string](arrayOf(10*rows, "\xa0")))
	assert.NoError(t, into[[]*int](arrayOf(10*rows, "\x01")))
	assert.NoError(t, into[any](arrayOf(10*rows, "\x01")))
	assert.NoError(t, into[any](encoded(t, sentAllocs(1000))))
}

// The size estimate must not fall far short of what Go really allocates.
func TestWeightIsCloseToWhatIsAllocated(t *testing.T) {
	numbers, rows := map[int]int{}, map[string]wide{}
	for i := range 3000 {
		numbers[i], rows[fmt.Sprint(i)] = i, wide{}
	}
	for name, c := range map[string]struct {
		wire   []byte
		target any
	}{
		"jobs":        {encoded(t, sentJobs(1000)), new(jobList[job])},
		"allocations": {encoded(t, sentAllocs(1000)), new(allocList[*sentAlloc])},
		"untyped":     {encoded(t, sentAllocs(300)), new(any)},
		"numbers":     {encoded(t, numbers), new(map[int]int)},
		"wide rows":   {encoded(t, rows), new(map[string]wide)},
		"small maps":  {arrayOf(3000, "\x81\xa1a\xa1b"), new([]map[string]string)},
		"empty maps":  {arrayOf(3000, "\x80"), new([]map[string]string)},
	} {
		estimate, f := estimateSize(c.wire, c.target)
		require.Nil(t, f)
		actual := allocated(func() { require.NoError(t, decodeDynamic(c.wire, c.target)) })
		assert.Less(t, float64(actual), 1.25*estimate, name)
		assert.Greater(t, float64(actual), 0.5*estimate, name)
	}
}

func TestLongStringsTakeLinearMemory(t *testing.T) {
	const size = 4 << 20
	wire := encoded(t, tuple[[]byte]{First: make([]byte, size)})

	assert.Less(t, allocated(func() { assert.NoError(t, into[[][]byte](wire)) }), size+little)
	assert.Less(t, allocated(func() { assert.NoError(t, into[tuple[[]byte]](wire)) }), 2*size+little)
	assert.Greater(t, allocated(func() { assert.NoError(t, libraryDecoded(wire, new(tuple[[]byte]))) }), 8*size, "control")
}

func TestEmptyExtensionIsRefusedWhereverItIs(t *testing.T) {
	for _, ext := range []string{"\xc7\x00\x01", "\xc8\x00\x00\x01", "\xc9\x00\x00\x00\x00\x01"} {
		_, _, err := scanInSteps([]byte("\x92\x01"+ext), 1, maxLen)
		assert.ErrorIs(t, err, ErrMalformed)
		assert.ErrorContains(t, err, "empty extension at byte 2")
	}
}
