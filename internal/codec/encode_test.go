package codec

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/observe"
)

// writes is a Selfer that writes Values, then panics if Panic is set.
type writes struct {
	Values []any
	Panic  any
}

func (*writes) CodecDecodeSelf(*msgpack.Decoder) {}
func (w *writes) CodecEncodeSelf(e *msgpack.Encoder) {
	for _, v := range w.Values {
		e.MustEncode(v)
	}
	if w.Panic != nil {
		panic(w.Panic)
	}
}

type undecided struct{}

func (undecided) IsZero() bool { panic("undecided") }

func TestAppendWritesWhatServersRead(t *testing.T) {
	got, err := Append([]byte("before"), &struct{ AllowStale bool }{true})
	require.NoError(t, err)
	assert.Equal(t, "before\x81\xaaAllowStale\xc3", string(got))

	got, err = Append[Named](nil, nil)
	require.NoError(t, err)
	assert.Equal(t, "\xc0", string(got))
}

func TestUnencodableRequestNamesTheField(t *testing.T) {
	type request struct{ Items []any }
	type optional struct {
		U undecided `codec:",omitempty"`
	}
	for want, item := range map[string]any{
		".Queue: type chan int is not supported":                   struct{ Queue chan int }{make(chan int)},
		".Unset: type chan int is not supported":                   struct{ Unset chan int }{},
		".First: type chan int is not supported":                   tuple[chan int]{},
		`["f"]: type func() is not supported`:                      object{"f": func() {}},
		"[key]: type complex128 is not supported":                  map[complex128]int{1: 1},
		": type codec.Raw is not supported":                        msgpack.Raw(secret),
		": codec.failing: rejected":                                failing{},
		": codec.failing: panic: boom":                             failing{Panic: "boom"},
		": codec.failing: panic: rejected":                         failing{Panic: errRejected},
		": codec.writes: boom":                                     writes{Values: []any{1}, Panic: "boom"},
		": codec.writes: ":                                         writes{Values: []any{1}, Panic: ""},
		": codec.writes: did not write exactly one valid value":    writes{},
		"[0]: codec.writes: did not write exactly one valid value": []writes{{Values: []any{1, 2}}},
		".U: codec.undecided: panic: undecided":                    optional{},
		": time.Time: Time.MarshalBinary: unexpected zone offset":  someTime.In(time.FixedZone("", -60)),
	} {
		got, err := Append([]byte("before"), &request{Items: []any{secret, item}})
		assert.EqualError(t, err, "cannot encode: field Items[1]"+want)
		assert.Equal(t, "before", string(got))
	}

	_, err := Append(nil, &failing{})
	assert.ErrorIs(t, err, errRejected)
}

func TestCycleIsAnErrorNotAStackOverflow(t *testing.T) {
	type node struct{ Left, Right *node }
	ring := new(node)
	ring.Left, ring.Right = ring, ring
	slice, table, boxed, odd := make([]any, 1), object{}, new(any), new(tuple[any])
	slice[0], table["self"], *boxed, odd.First = slice, table, boxed, odd

	for start, cycle := range map[string]any{
		"Job.Left.Left": ring, "Job[0][0]": slice, `Job["self"]["self"]`: table, "Job:": boxed, "Job.First.First": odd,
	} {
		_, err := Append(nil, &struct{ Job any }{cycle})
		require.ErrorIs(t, err, ErrTooLarge)
		assert.ErrorContains(t, err, "field "+start)
		assert.ErrorContains(t, err, "or a cycle")
		assert.Less(t, len(err.Error()), 250)
	}

	_, err := Append(nil, &writes{Values: []any{ring}})
	assert.ErrorContains(t, err, "circular reference")
}

func TestAppendGoesAsDeepAsScan(t *testing.T) {
	deepest := decoded[any](t, nested(maxDepth))
	got, err := Append(nil, &deepest)
	require.NoError(t, err)
	assert.Equal(t, nested(maxDepth), got)

	_, err = Append(nil, &[]any{deepest})
	assert.ErrorIs(t, err, ErrTooLarge)
}

func TestAppendDoesNotAllocate(t *testing.T) {
	request := &struct {
		listRequest
		Since time.Time
		IDs   []string
		Items map[string]string `codec:",omitempty"`
	}{someRequest, someTime, []string{"a"}, map[string]string{"k": "v"}}
	buf := make([]byte, 0, 512)
	var err error
	assert.Zero(t, testing.AllocsPerRun(100, func() { _, err = Append(buf, request) }))
	require.NoError(t, err)
}

func TestALargeValueIsNotCopiedOverAndOver(t *testing.T) {
	if observe.UnderRaceDetector() {
		t.Skip("under the race detector, slices.Grow allocates twice")
	}
	row := strings.Repeat("x", 100)
	named, numbered := map[string]string{}, map[int]string{}
	for i := range 50_000 {
		named[fmt.Sprint(1e6+i)], numbered[1e6+i] = row, row
	}
	for name, value := range map[string]any{
		"a list":           slices.Repeat([]string{row}, 50_000),
		"a map of strings": named,
		"another map":      numbered,
		"a long string":    []string{strings.Repeat(row, 50_000), strings.Repeat(row, 200)},
	} {
		var wire []byte
		used := allocated(func() { wire, _ = Append(nil, &value) })
		if strings.Contains(name, "map") {
			used -= len(wire) // to sort it
		}
		assert.Less(t, used, 2*len(wire), name)
	}
}
