package codec

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func hashUnordered(value []byte) uint64 { return (&reader{bytes: value}).unorderedHash() }

func unorderedOf(t *testing.T, value any) uint64 {
	encoded, err := Append(nil, &value)
	require.NoError(t, err)
	return hashUnordered(encoded)
}

func TestTheOrderOfAMapDoesNotCountAtAnyDepth(t *testing.T) {
	ab, ba := "\x82\xa1a\x01\xa1b\x02", "\x82\xa1b\x02\xa1a\x01"
	for _, around := range []string{"", "\x91", "\x81\xa1k", "\xdc\x00\x01", "\xdf\x00\x00\x00\x01\xa1k"} {
		assert.Equal(t, hashUnordered([]byte(around+ab)), hashUnordered([]byte(around+ba)), "%q", around)
	}
}

func TestEveryOtherDifferenceCounts(t *testing.T) {
	long, wide := make([]int, 70_000), object{}
	for i := range 70_000 {
		wide[fmt.Sprint(i)] = i
	}
	seen := map[uint64]any{}
	for _, value := range []any{
		nil, 0, 1, "", "a", "b", []any{}, object{}, []any{nil}, []any{[]any{}}, []any{object{}},
		[]int{1, 2}, []int{2, 1}, [][]int{{1}, {2}}, [][]int{{1, 2}, {}}, [][]int{{}, {1, 2}},
		object{"a": "b"}, object{"b": "a"}, []string{"a", "b"}, object{"a": 1, "b": 2}, object{"a": 2, "b": 1},
		object{"a": object{"b": 1}, "c": object{}}, object{"a": object{}, "c": object{"b": 1}},
		long, append(long[1:len(long):len(long)], 1), long[:20], long[:21], wide, []any{wide, 1}, []any{wide, 2},
	} {
		sum := unorderedOf(t, value)
		require.NotContains(t, seen, sum, "%.80v", fmt.Sprint(value))
		seen[sum] = nil
		assert.Equal(t, sum, unorderedOf(t, value))
	}
}

// Stores keep request IDs that are made from it.
func TestSortedPutsEveryMapInOrder(t *testing.T) {
	ab, ba := "\x91\x82\xa1a\x01\xa1b\x02", "\x91\x82\xa1b\x02\xa1a\x01"
	assert.Equal(t, ab, string(Sorted([]byte(ba))))
}
