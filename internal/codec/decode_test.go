package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const secret = "s3cret-token"

var errRejected = errors.New("rejected")

// failing is a binary marshaller that fails, or panics with Panic.
type failing struct{ Panic any }

func (f failing) MarshalBinary() ([]byte, error) {
	if f.Panic != nil {
		panic(f.Panic)
	}
	return nil, errRejected
}

func (*failing) UnmarshalBinary(b []byte) error { return fmt.Errorf("%s: %w", b, errRejected) }

type panicking struct{ failing }

func (*panicking) UnmarshalBinary(b []byte) error { panic(string(b)) }

type object = map[string]any

func TestMisfitNamesTheFieldAndNotTheValue(t *testing.T) {
	type target struct {
		Jobs     []job
		Meta     map[string]int
		ByNumber map[int8]bool
		ByAny    map[any]bool
		Small    uint8
		Ratio    float32
		Pair     [2]int
		When     time.Time
		Addr     *netip.Addr
		Fails    failing
		Panics   panicking
		Self     negated
		Any      any
		Reader   io.Reader
		Queue    chan int
	}
	for want, sent := range map[string]any{
		"got a string, want codec.target":                secret,
		"got an integer as a key, want codec.target":     map[int]int{1: 1},
		"field Jobs[3].Priority: got a string, want int": object{"Jobs": []any{nil, nil, object{}, object{"Priority": secret}}},
		`field Jobs[0].JobSummary.Summary["web"].Lost: got a float, want int`: object{"Jobs": []any{
			object{"JobSummary": object{"Summary": object{"web": object{"Lost": 1.5}}}},
		}},
		`field Meta["\x1b[2J\n\xff"]: got a boolean, want int`:                    object{"Meta": object{"\x1b[2J\n\xff": true}},
		`field Meta["` + strings.Repeat("k", 64) + `"…]: got a boolean, want int`: object{"Meta": object{strings.Repeat("k", 1000): true}},
		"field ByNumber[-3]: got a string, want bool":                             object{"ByNumber": map[int]any{-3: secret}},
		"field ByNumber[key]: got a string, want int8":                            object{"ByNumber": object{secret: true}},
		"field ByAny[key]: got an array or a map, want interface {}":              object{"ByAny": map[[1]int]bool{{1}: true}},
		"field Small: got a number out of range, want uint8":                      object{"Small": 256},
		"field Ratio: got a number out of range, want float32":                    object{"Ratio": 1e300},
		"field Pair: got 3 elements, want [2]int":                                 object{"Pair": []int{1, 2, 3}},
		"field When: not a valid time.Time":                                       object{"When": secret},
		"field Addr: not a valid netip.Addr":                                      object{"Addr": secret},
		"field Fails: not a valid codec.failing":                                  object{"Fails": secret},
		"field Panics: not a valid codec.panicking":                               object{"Panics": secret},
		"field Self: not a valid codec.negated":                                   object{"Self": secret},
		"field Any[key]: got an integer, want string":                             object{"Any": map[int]int{1: 1}},
		`field Any["t"]: not a valid interface {}`:                                object{"Any": object{"t": &msgpack.RawExt{Tag: 255, Data: []byte("no time")}}},
		"field Reader: got a string, want io.Reader":                              object{"Reader": secret},
		"field Queue: got an array, want chan int":                                object{"Queue": make([]int, 100)},
	} {
		err := into[target](encoded(t, sent))
		assert.ErrorIs(t, err, ErrMalformed)
		assert.Equal(t, "malformed message: "+want, fmt.Sprintf("%+v", err))
	}
}

// Without a Selfer in the type, it is the decoder that finds these, not the size estimate.
func TestMisfitIsNamedAlikeWithoutWeighing(t *testing.T) {
	assert.EqualError(t, into[jobList[job]](encoded(t, object{"Jobs": []any{nil, object{"Priority": secret}}})),
		"malformed message: field Jobs[1].Priority: got a string, want int")
	assert.EqualError(t, into[map[label]map[uint8]bool](encoded(t, object{"a\n": map[int]any{7: secret}})),
		`malformed message: field ["a\n"][7]: got a string, want bool`)
	assert.EqualError(t, into[Named]([]byte("\x81\x01\x01")), "malformed message: got an integer as a key, want codec.Named")
}

func TestUnmarshallersErrorCanBeMatched(t *testing.T) {
	assert.ErrorIs(t, into[failing](encoded(t, secret)), errRejected)
}

func TestUnknownFieldsAreIgnored(t *testing.T) {
	for _, value := range everyFormat {
		wire := "\x84\xa1M" + value + "\xa0" + value + "\xa1N\x07\xa1n" + value
		assert.Equal(t, Named{N: 7}, decoded[Named](t, []byte(wire)), "%x", value)
	}
}

func TestDecodeKeepsOnlyWhatIsNotSent(t *testing.T) {
	type target struct {
		Absent, Nil int
		List        []Innermost
		Map         map[string]int
		Any         any
	}
	v := target{1, 2, []Innermost{{3, 4}, {5, 6}}, map[string]int{"old": 7}, new(int)}

	require.NoError(t, scanAndDecode(encoded(t, object{
		"Nil": nil, "List": []object{{"Deep": 8}}, "Map": object{"new": 9}, "Any": "text",
	}), &v))

	assert.Equal(t, target{1, 0, []Innermost{{8, 0}}, map[string]int{"old": 7, "new": 9}, "text"}, v)
}

func TestResultDoesNotShareTheScannedBytes(t *testing.T) {
	type target struct {
		String string
		Bytes  []byte
		Kept   kept
		Raw    msgpack.Raw
		Ext    msgpack.RawExt
		Any    any
		Tuple  tuple[kept]
	}
	abc := []byte("abc")
	ext := msgpack.RawExt{Tag: 1, Data: abc}
	wire := encoded(t, object{
		"String": abc, "Bytes": abc, "Kept": abc, "Raw": abc, "Ext": ext, "Any": []any{abc, ext}, "Tuple": []any{abc},
	})

	got := decoded[target](t, wire)
	clear(wire)

	assert.Equal(t, target{"abc", abc, kept{abc}, msgpack.Raw("\xa3abc"), ext, []any{"abc", ext}, tuple[kept]{First: kept{abc}}}, got)
}

func TestMissingFielderGetsUnknownFields(t *testing.T) {
	assert.Equal(t, open{1, object{"Extra": "x"}}, decoded[open](t, encoded(t, object{"Known": 1, "Extra": "x"})))
}

func TestDecodeRefusesWhatCannotWork(t *testing.T) {
	type endless *endless
	assert.ErrorIs(t, Decode(Value{}, new(int)), ErrMalformed)
	assert.ErrorContains(t, scanAndDecode[int]([]byte{1}, nil), "nil pointer")
	assert.ErrorIs(t, into[endless]([]byte{1}), ErrMalformed)
}

func TestFailureLeavesOtherCallsUnharmed(t *testing.T) {
	type fresh struct { // planned by all the goroutines at once
		Self negated
		Next *fresh
	}
	var wg sync.WaitGroup
	for i := range int32(8) {
		wg.Go(func() {
			want := fresh{Next: &fresh{Self: negated{i}}}
			for range 100 {
				assert.Error(t, into[fresh]([]byte("\x81\xa4Self\xa1x")))
				_, err := Append(nil, &writes{Panic: "no"})
				assert.Error(t, err)

				wire, err := Append(nil, &want)
				assert.NoError(t, err)
				var got fresh
				assert.NoError(t, scanAndDecode(wire, &got))
				assert.Equal(t, want, got)
			}
		})
	}
	wg.Wait()
}

func TestDecodeAllocatesOnlyTheResult(t *testing.T) {
	wire := encoded(t, &someRequest)
	var got listRequest
	var err error
	assert.Equal(t, 3.0, testing.AllocsPerRun(100, func() { err = scanAndDecode(wire, &got) }), "its three strings")
	require.NoError(t, err)
	assert.Equal(t, someRequest, got)
}

func TestTheRowsOfAListShareTheirAllocations(t *testing.T) {
	type row struct{ ID, Name string }
	rows := make([]row, 1000)
	for i := range rows {
		rows[i] = row{fmt.Sprint("id-", i), strings.Repeat("n", i%129)}
	}
	wire := encoded(t, rows)
	var got []row
	var err error

	assert.Less(t, testing.AllocsPerRun(10, func() { err = scanAndDecode(wire, &got) }), 50.0)

	require.NoError(t, err)
	clear(wire)
	assert.Equal(t, rows, got)
}

func TestAKeyThatOnlyResemblesTheExpectedOneIsNotTakenForIt(t *testing.T) {
	type target struct{ A, Abcdefghijk, Abcdefghijklmnopqrstuvwxyz int }
	for _, name := range []string{"A", "Abcdefghijk", "Abcdefghijklmnopqrstuvwxyz"} {
		for at := range name {
			wire := bytes.Replace(encoded(t, target{1, 1, 1}), appendString(nil, name), appendString(nil, name[:at]+"_"+name[at+1:]), 1)
			got := decoded[target](t, wire)
			assert.Equal(t, 2, got.A+got.Abcdefghijk+got.Abcdefghijklmnopqrstuvwxyz, "%s at %d", name, at)
		}
	}
}

func TestKeptBytesCountAgainstTheLimit(t *testing.T) {
	var target struct {
		Kept []byte `keep:"unknown"`
	}
	wire := encoded(t, object{"Other": strings.Repeat("x", 10_000)})
	v, _, err := new(Scanner).Scan(wire, len(wire))
	require.NoError(t, err)

	assert.ErrorIs(t, Decode(v.WithMaxDecoded(5000), &target), ErrTooLarge)
	assert.NoError(t, Decode(v.WithMaxDecoded(11_000), &target))
}
