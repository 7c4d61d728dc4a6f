package diff

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/codec"
)

type list struct {
	Index uint64
	Rows  []string
}

func encoded(t testing.TB, index uint64, rows ...string) []byte {
	body, err := codec.Append(nil, &list{index, rows})
	require.NoError(t, err)
	return body
}

// between returns the contents of earlier, and the steps and the version of later.
func between(earlier, later []byte) (base, steps []byte, version Version) {
	meta := []string{"Index"}
	from := codec.PastLeading(earlier, meta)
	outline, _ := codec.Compare(earlier, codec.Outline{}, 0)
	_, runs := codec.Compare(later, outline, from)
	return earlier[from:], Make(later, runs, from), VersionOf(later[codec.PastLeading(later, meta):])
}

func numbered(n int) (rows []string) {
	for i := range n {
		rows = append(rows, fmt.Sprintf("%0100d", i))
	}
	return rows
}

func TestADifferenceIsAboutAsLongAsWhatChanged(t *testing.T) {
	rows := numbered(1000)
	for name, later := range map[string][]string{
		"nothing":  rows,
		"changed":  slices.Concat(rows[:500], []string{"new"}, rows[501:]),
		"inserted": slices.Concat([]string{"new"}, rows),
		"removed":  slices.Concat(rows[:10], rows[900:]),
		"moved":    slices.Concat(rows[700:], rows[:700]),
		"doubled":  slices.Concat(rows, rows),
		"emptied":  nil,
	} {
		earlier, want := encoded(t, 7, rows...), encoded(t, 70_000, later...)
		base, steps, version := between(earlier, want)
		assert.Less(t, len(steps), 50, name)

		got, value, err := Rebuild(nil, base, steps, version, len(want))
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
		assert.Equal(t, want, value.Bytes(), name)

		repeated := 0
		for _, run := range LongRuns(base, steps, len(earlier)-len(base)) {
			assert.Equal(t, earlier[run.From:][:run.Length], want[run.At:][:run.Length], name)
			repeated += run.Length
		}
		assert.InDelta(t, len(want), repeated, 2<<10, name)
	}
}

// A release must read the differences of another, so this is the example of docs/internals/wire.md.
func TestTheFormat(t *testing.T) {
	got, _, err := Rebuild(nil, []byte("\xa1a\xa1b"), []byte("\x01\x93\x02\x02\x02\xa1c\x00\x02"), Version{0xd24ec4f1a98c6e5b, 1}, 100)
	require.NoError(t, err)
	assert.Equal(t, "\x93\xa1b\xa1c\xa1a", string(got))
}

func TestADoubtfulDifferenceIsRefused(t *testing.T) {
	rows := numbered(100)
	want := encoded(t, 2, rows[1:]...)
	base, steps, version := between(encoded(t, 1, rows...), want)
	otherBase := slices.Clone(base)
	otherBase[len(base)/2]++

	refusal := func(base, steps []byte, version Version, limit int) error {
		_, _, err := Rebuild(nil, base, steps, version, limit)
		return err
	}
	assert.NoError(t, refusal(base, steps, version, len(want)))
	assert.Equal(t, errTooLarge, refusal(base, steps, version, len(want)-1))
	assert.Equal(t, errWrong, refusal(otherBase, steps, version, len(want)))
	assert.Equal(t, errMalformed, refusal(base[1:], steps, version, len(want)))
	assert.Equal(t, errMalformed, refusal(base, append(steps, 1, 0, 0, 0), version, len(want)+1), "a second value")
	for n := range len(steps) {
		assert.Error(t, refusal(base, steps[:n], version, len(want)), "the first %d bytes", n)
	}
}

func TestStepsThatMultiplyTheBaseAreRefusedBeforeAnythingIsAllocated(t *testing.T) {
	base := make([]byte, 1<<20)
	steps := slices.Repeat(binary.AppendUvarint([]byte{0, 0}, 1<<20), 1_000_000)
	var err error
	assert.Zero(t, testing.AllocsPerRun(1, func() { _, _, err = Rebuild(nil, base, steps, Version{}, 64<<20) }))
	assert.Equal(t, errTooLarge, err)
}

func FuzzRebuild(f *testing.F) {
	base, steps, version := between(encoded(f, 1, "a", "bb", "ccc"), encoded(f, 2, "ccc", "d", "a"))
	f.Add(base, steps, version.Digest, version.Length)
	f.Add(base, steps, VersionOf(nil).Digest, uint64(0)) // a digest that any reply has
	f.Fuzz(func(t *testing.T, base, steps []byte, digest, length uint64) {
		const limit = 1 << 12
		version := Version{digest, length}
		reply, value, err := Rebuild(nil, base, steps, version, limit)
		if err != nil {
			return
		}
		require.LessOrEqual(t, len(reply), limit)
		require.Equal(t, version, VersionOf(version.In(reply)))
		scanned, _, _ := new(codec.Scanner).Scan(reply, limit)
		require.Equal(t, scanned, value)
		require.Len(t, reply, value.Len())
	})
}
