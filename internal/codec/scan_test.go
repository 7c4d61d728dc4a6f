package codec

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// everyFormat has a value or more in each format, written from the specification.
var everyFormat = []string{
	"\xc0", "\xc2", "\xc3", "\x00", "\x01", "\x02", "\x7f", "\xe0", "\xff",
	"\xcc\x01", "\xcc\xff", "\xcd\x80\x00", "\xce\x80\x00\x00\x00", "\xcf\x7f\xff\xff\xff\xff\xff\xff\xff",
	"\xd0\x01", "\xd0\x80", "\xd1\x80\x00", "\xd1\x7f\xff", "\xd2\x80\x00\x00\x00", "\xd3\x80\x00\x00\x00\x00\x00\x00\x00",
	"\xca\x3f\xc0\x00\x00", "\xcb\x3f\xf8\x00\x00\x00\x00\x00\x00", "\xcb\x7f\xe0\x00\x00\x00\x00\x00\x00",
	"\xa0", "\xa2hi", "\xbf" + strings.Repeat("x", 31), "\xd9\x02hi", "\xda\x00\x02hi", "\xdb\x00\x00\x00\x02hi",
	"\xc4\x00", "\xc4\x02hi", "\xc5\x00\x02hi", "\xc6\x00\x00\x00\x02hi",
	"\xd4\x01a", "\xd5\x01ab", "\xd6\x01abcd", "\xd6\xffabcd", "\xd7\x01abcdefgh", "\xd8\x01abcdefghijklmnop",
	"\xc7\x02\x01hi", "\xc8\x00\x02\x01hi", "\xc9\x00\x00\x00\x02\x01hi",
	"\x90", "\x92\x01\x91\xa1x", "\xdc\x00\x02\x01\x02", "\xdd\x00\x00\x00\x02\x01\x02",
	"\x80", "\x82\xa1a\x80\xa1b\x90", "\xde\x00\x01\xa1a\x01", "\xdf\x00\x00\x00\x01\xa1a\x01",
}

func TestScanEndsExactlyAtTheEndOfEveryFormat(t *testing.T) {
	for _, value := range everyFormat {
		wire := []byte(value + "\xc1 the next message")

		v, given, err := scanInSteps(wire, 1, len(value))
		require.NoError(t, err, "%x", value)
		assert.Equal(t, len(value), v.Len(), "%x", value)
		assert.Equal(t, len(value), given, "%x", value)

		v, _, err = scanInSteps(wire, len(wire), math.MaxInt)
		require.NoError(t, err, "%x", value)
		assert.Equal(t, len(value), v.Len(), "%x", value)

		_, _, err = scanInSteps(wire, len(wire), len(value)-1)
		assert.ErrorIs(t, err, ErrTooLarge, "%x", value)
	}
}

func TestScanResumesWithoutLookingBack(t *testing.T) {
	wire := encoded(t, sentJobs(20))
	var s Scanner
	_, ok, err := s.Scan(wire[:len(wire)/2], len(wire))
	require.NoError(t, err)
	require.False(t, ok)

	moved := bytes.Clone(wire)
	copy(moved, strings.Repeat("\xc1", len(wire)/4))
	v, ok, err := s.Scan(moved, len(wire))

	require.NoError(t, err)
	assert.True(t, ok)
	assert.Equal(t, len(wire), v.Len())
}

func TestScanRefusesALengthAsSoonAsItIsClaimed(t *testing.T) {
	for name, header := range map[string]string{
		"string":            "\xdb\xff\xff\xff\xff",
		"binary":            "\xc5\x03\xe6",
		"extension":         "\xc9\xff\xff\xff\xff",
		"array":             "\xdd\xff\xff\xff\xff",
		"map":               "\xdf\x80\x00\x00\x00",
		"map, by its pairs": "\xde\x01\xf4",
		"arrays, together":  "\xdc\x01\xf4\xdc\x01\xf4",
	} {
		_, given, err := scanInSteps([]byte(header+strings.Repeat("\x00", 2000)), 1, 1000)
		assert.ErrorIs(t, err, ErrTooLarge, name)
		assert.Equal(t, len(header), given, name)
	}

	_, _, err := scanInSteps([]byte("\xdb\xff\xff\xff\xff"), 5, math.MaxInt)
	assert.ErrorIs(t, err, ErrTooLarge, "whatever the caller allows")
	_, _, err = scanInSteps([]byte("\x01"), 1, -1)
	assert.ErrorIs(t, err, ErrTooLarge, "a negative limit is not a huge one")
}

func TestScanLimitsDepthNotBreadth(t *testing.T) {
	_, _, err := scanInSteps(arrayOf(500, string(nested(maxDepth-1))), 7, maxLen)
	require.NoError(t, err)

	_, given, err := scanInSteps(nested(maxDepth+50), 1, maxLen)
	require.ErrorIs(t, err, ErrTooLarge)
	assert.Equal(t, maxDepth+1, given)
}

func TestScannerIsReadyAfterAValueOrAnError(t *testing.T) {
	var s Scanner
	good := nested(maxDepth)
	for _, before := range [][]byte{good, nested(maxDepth + 1), []byte("\x93\x91\xc1"), []byte("\x92\xdb\xff\xff\xff\xff")} {
		_, ok, err := s.Scan(before, 1000)
		require.True(t, ok || err != nil)

		v, ok, err := s.Scan(good, 1000)
		require.NoError(t, err)
		require.True(t, ok)
		assert.Equal(t, Value{bytes: good, counts: counts{containers: maxDepth, elements: maxDepth}}, v)
	}
}

func TestScannerIsSmallAndDoesNotAllocate(t *testing.T) {
	assert.LessOrEqual(t, int(unsafe.Sizeof(Scanner{})), 96)
	wire := encoded(t, sentAllocs(3))
	var err error
	assert.Zero(t, testing.AllocsPerRun(10, func() { _, _, err = scanInSteps(wire, 100, maxLen) }))
	require.NoError(t, err)
}

// scanRecursively is the obvious scanner, to check the real one against.
func scanRecursively(b []byte, depth int, c *counts) (rest []byte, ok bool) {
	if len(b) == 0 || len(b) <= int(formats[b[0]].width) {
		return nil, false
	}
	f := formats[b[0]]
	n, b := f.read(b[1:]), b[1+f.width:]
	switch f.family {
	case familyInvalid:
		return nil, false
	case familyString:
		return b[min(n, uint64(len(b))):], n <= uint64(len(b))
	case familyExt:
		return b[min(n+1, uint64(len(b))):], 0 < n && n < uint64(len(b))
	case familyArray:
		c.elements += uint32(n)
	case familyMap:
		c.entries += uint32(n)
		n *= 2
	default:
		return b, true
	}
	c.containers++
	for ok = depth < maxDepth; ok && n > 0; n-- {
		b, ok = scanRecursively(b, depth+1, c)
	}
	return b, ok
}

func FuzzScan(f *testing.F) {
	for _, value := range everyFormat {
		f.Add([]byte(value), uint8(0), uint16(100))
	}
	f.Add(nested(maxDepth), uint8(3), uint16(1000))
	f.Add(nested(maxDepth+1), uint8(3), uint16(1000))
	f.Add(encoded(f, sentJobs(1)), uint8(40), uint16(1000))

	f.Fuzz(func(t *testing.T, wire []byte, step uint8, limit uint16) {
		var want counts
		rest, ok := scanRecursively(wire, 0, &want)
		length := len(wire) - len(rest)

		v, given, err := scanInSteps(wire, int(step)+1, int(limit))

		switch {
		case ok && length <= int(limit):
			require.NoError(t, err)
			require.Equal(t, Value{bytes: wire[:length], counts: want}, v)
			r := reader{bytes: wire}
			require.Len(t, r.skip(), length)
		case errors.Is(err, errUnfinished):
			require.Less(t, given, int(limit), "it waits for more than it would take")
		default:
			require.True(t, errors.Is(err, ErrTooLarge) || errors.Is(err, ErrMalformed), "got %v", err)
		}
	})
}
