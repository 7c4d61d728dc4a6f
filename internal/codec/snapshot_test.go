package codec

import (
	"bytes"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"sort"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/punctual/punctual/internal/rig/observe"
)

type (
	labelledRow struct {
		Name   countedName
		Labels map[string]int
	}
	twoLists struct {
		Rows, Others []labelledRow
		Pointers     []*labelledRow
		Note         string
	}
	countedName string
)

var namesDecoded int

func (n countedName) MarshalBinary() ([]byte, error) { return []byte(n), nil }

func (n *countedName) UnmarshalBinary(b []byte) error {
	namesDecoded++
	*n = countedName(b)
	return nil
}

// series decodes as a watch does.
type series[T any] struct {
	t        require.TestingT
	snapshot *Snapshot
	sorted   bool
}

func (s *series[T]) next(wire []byte, repeats ...Run) (*T, uint64) {
	v, ok, err := new(Scanner).Scan(wire, len(wire))
	require.True(s.t, ok, err)
	reply := new(T)
	next, err := DecodeAfter(v, reply, s.snapshot, Known{s.sorted, repeats})
	require.NoError(s.t, err)
	digest := Digest(next, reply)
	next.Settle(s.snapshot)
	s.snapshot = next
	return reply, digest
}

// shuffled has go-msgpack encode v, so that its maps are in any order.
func shuffled(t require.TestingT, v any) []byte {
	wire, err := libraryAppend(nil, v)
	require.NoError(t, err)
	return wire
}

func labelled(n int) (rows []labelledRow) {
	for i := range n {
		rows = append(rows, labelledRow{countedName(fmt.Sprint(i)), map[string]int{"a": i, "b": 2, "c": 3}})
	}
	return rows
}

func TestOnlyChangedRowsAreDecodedWhateverTheOrderOfTheirMaps(t *testing.T) {
	for keep, want := range map[bool]int{true: 2, false: 1000} {
		s, rows := series[twoLists]{t: t, snapshot: &Snapshot{KeepRows: keep}}, labelled(1000)
		first, _ := s.next(shuffled(t, twoLists{Rows: rows}))
		rows[500].Labels["a"]++
		rows = slices.Insert(rows[1:], 800, labelledRow{Name: "new"})

		namesDecoded = 0
		second, _ := s.next(shuffled(t, twoLists{Rows: rows}))

		assert.Equal(t, want, namesDecoded)
		assert.Equal(t, rows, second.Rows)
		assert.Equal(t, keep, reflect.ValueOf(first.Rows[1].Labels).Pointer() == reflect.ValueOf(second.Rows[0].Labels).Pointer())
	}
}

func TestEachStateIsThatOfAPlainDecodeAndItsDigestChangesWithIt(t *testing.T) {
	row := rapid.Custom(func(t *rapid.T) object {
		return object{
			"Name":       rapid.SampledFrom([]string{"a", "b"}).Draw(t, "name"),
			"Labels":     rapid.SampledFrom([]map[string]int{nil, {"x": 1, "y": 2}, {"x": 2, "y": 1}}).Draw(t, "labels"),
			"Undeclared": rapid.IntRange(0, 1).Draw(t, "undeclared"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		s := series[twoLists]{t: t, snapshot: &Snapshot{KeepRows: rapid.Bool().Draw(t, "keep")}}
		sent := object{}
		var last twoLists
		var lastDigest uint64
		var lastWire []byte
		for step := range 20 {
			if key := rapid.SampledFrom([]string{"Rows", "Rows", "Others", "Pointers", "Unknown", "Note"}).Draw(t, "key"); key == "Note" {
				sent[key] = rapid.SampledFrom([]string{"", "n"}).Draw(t, "note")
			} else {
				rows, _ := sent[key].([]object)
				at := rapid.IntRange(0, len(rows)).Draw(t, "at")
				sent[key] = slices.Concat(rows[:at], rapid.SliceOfN(row, 0, 3).Draw(t, "rows"), rows[min(at+rapid.IntRange(0, 2).Draw(t, "cut"), len(rows)):])
			}
			wire := shuffled(t, sent)
			var want twoLists
			require.NoError(t, scanAndDecode(wire, &want))

			got, digest := s.next(wire, commonRuns(lastWire, wire)...)
			require.Equal(t, want, *got)
			require.Equal(t, step > 0 && reflect.DeepEqual(want, last), digest == lastDigest)
			last, lastDigest, lastWire = want, digest, wire
			slices.Reverse(got.Rows) // the lists are the consumer's
			clear(got.Pointers)
		}
	})
}

func TestADigestIsTheSameWhetherOrNotItsRowsWereEncodedAgain(t *testing.T) {
	type inner struct{ A, B int }
	type row struct {
		Inner  inner
		Labels map[string]int
	}
	type reply struct{ Rows []row }
	labels := map[string]int{"a": 1, "b": 2, "c": 3}
	digestOf := func(sorted bool, wire []byte) uint64 {
		_, digest := (&series[reply]{t, &Snapshot{}, sorted}).next(wire)
		return digest
	}
	fromTopic := func(row any) uint64 {
		wire, err := Append(nil, &object{"Rows": []any{row}})
		require.NoError(t, err)
		return digestOf(true, wire)
	}
	want := fromTopic(row{inner{A: 1}, labels})

	for name, sent := range map[string]object{
		"an undeclared field":       {"Inner": inner{A: 1}, "Labels": labels, "Other": 1},
		"an undeclared inner field": {"Inner": object{"A": 1, "B": 0, "C": 1}, "Labels": labels},
		"no last field":             {"Inner": object{"A": 1}, "Labels": labels},
	} {
		assert.Equal(t, want, fromTopic(sent), name)
	}
	assert.Equal(t, fromTopic(row{Inner: inner{B: 1}}), fromTopic(object{"Inner": object{"B": 1}, "Labels": nil}), "no first field")
	for range 20 {
		assert.Equal(t, want, digestOf(false, shuffled(t, reply{[]row{{inner{A: 1}, labels}}})))
	}
	assert.NotEqual(t, want, fromTopic(row{inner{A: 2}, labels}))
}

// commonRuns takes the longest that it can each time, wherever rows begin and end.
func commonRuns(earlier, later []byte) (runs []Run) {
	for at := 0; at < len(later); at++ {
		n := sort.Search(len(later)-at, func(n int) bool { return !bytes.Contains(earlier, later[at:at+n+1]) })
		if n > 0 {
			runs = append(runs, Run{at, bytes.Index(earlier, later[at:at+n]), n})
			at += n - 1
		}
	}
	return runs
}

func TestARepeatedRowIsNotRead(t *testing.T) {
	s, wire := series[twoLists]{t: t, snapshot: &Snapshot{KeepRows: true}}, shuffled(t, twoLists{Rows: []labelledRow{{}, {Name: "first"}}})
	s.next(wire)
	got, _ := s.next(bytes.Replace(wire, []byte("first"), []byte("other"), 1), Run{Length: len(wire)})
	assert.EqualValues(t, "first", got.Rows[1].Name)
}

func TestBytesThatAreRepeatedInAnotherPlaceAreDecodedAgain(t *testing.T) {
	type reply struct {
		Rows []string
		Note string
	}
	const items = "\xa1a\xa1b\xa4Note\xa1c"
	s := series[reply]{t: t, snapshot: &Snapshot{KeepRows: true}}
	s.next([]byte("\x82\xa4Rows\x92" + items))
	got, _ := s.next([]byte("\x81\xa4Rows\x94"+items), Run{At: 7, From: 7, Length: len(items)})
	assert.Equal(t, &reply{Rows: []string{"a", "b", "Note", "c"}}, got)
}

func TestAKeyThatComesTwiceCountsOnce(t *testing.T) {
	type numbers struct{ N []int }
	s := series[numbers]{t: t, snapshot: &Snapshot{KeepRows: true}}
	digests := map[string]uint64{}
	for _, wire := range []string{"\x81\xa1N\x91\x01", "\x82\xa1N\x91\x02\xa1N\x91\x01", "\x82\xa1N\x91\x01\xa1N\xc0", "\x81\xa1N\xc0", "\x81\xa1N\x91\x02"} {
		var want numbers
		require.NoError(t, scanAndDecode([]byte(wire), &want))
		got, digest := s.next([]byte(wire))
		assert.Equal(t, want, *got)
		digests[fmt.Sprint(want, digest)] = digest
	}
	assert.Len(t, digests, 3)
}

func TestTheLimitOnDecodedSizeCountsRowsThatAreKept(t *testing.T) {
	s, wire := series[twoLists]{t: t, snapshot: &Snapshot{KeepRows: true}}, shuffled(t, twoLists{Rows: labelled(100)})
	s.next(wire)
	v, _, _ := new(Scanner).Scan(wire, len(wire))
	_, err := DecodeAfter(v.WithMaxDecoded(5000), new(twoLists), s.snapshot, Known{})
	assert.ErrorIs(t, err, ErrTooLarge)
}

func TestAnOutlineIsSmallEvenForTinyRows(t *testing.T) {
	wire := encoded(t, &struct{ A, B []bool }{make([]bool, 5_000_000), make([]bool, 10)})
	outline, _ := Compare(wire, Outline{}, 0)
	assert.Less(t, outline.Size(), 1<<10)
}

func TestLargeMapsAndInnerListsAreCutIntoPartsToo(t *testing.T) {
	type nested struct {
		ByName map[string]string
		Inner  struct{ Rows []string }
	}
	value := nested{ByName: map[string]string{}}
	for i := range 1000 {
		value.ByName[fmt.Sprint(i)] = strings.Repeat("x", 50)
		value.Inner.Rows = append(value.Inner.Rows, fmt.Sprintf("%050d", i))
	}
	outline, _ := Compare(encoded(t, &value), Outline{}, 0)
	value.ByName["500"], value.Inner.Rows[500] = "", ""
	wire := encoded(t, &value)

	_, runs := Compare(wire, outline, 0)

	added := len(wire)
	for _, run := range runs {
		added -= run.Length
	}
	assert.Less(t, added, 50)
}

func TestARowThatIsKeptHoldsNoBlockOfStrings(t *testing.T) {
	type names struct{ Rows []string }
	s, sent := series[names]{t: t, snapshot: &Snapshot{KeepRows: true}}, names{[]string{strings.Repeat("x", 2*blockBytes)}}
	before := observe.LiveBytes()
	for i := range 1000 {
		sent.Rows = slices.Insert(sent.Rows, 0, fmt.Sprint("row ", i))
		s.next(encoded(t, &sent))
	}
	assert.Less(t, observe.LiveBytes()-before, int64(1000*blockBytes/4))
	runtime.KeepAlive(s.snapshot)
}
