// Package diff writes and reads the difference between two replies. docs/internals/wire.md has the format.
package diff

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/punctual/punctual/internal/codec"
)

var (
	errMalformed = errors.New("the difference is malformed")
	errTooLarge  = errors.New("the difference gives a reply over the limit")
	errWrong     = errors.New("the difference gives a reply with another digest")
)

// A Version names the contents of a reply: its last bytes, which leave out its Meta. The zero value names none.
type Version struct {
	Digest uint64
	Length uint64
}

// VersionOf is the same in every process.
func VersionOf(contents []byte) Version {
	return Version{xxhash.Sum64(contents), uint64(len(contents))}
}

// In returns the contents of a reply, or nil if it is too short to have them.
func (v Version) In(reply []byte) []byte {
	if v.Length == 0 || v.Length > uint64(len(reply)) {
		return nil
	}
	return reply[uint64(len(reply))-v.Length:]
}

// Make returns the steps that build reply. The runs come from an earlier reply, whose contents began at base.
func Make(reply []byte, runs []codec.Run, base int) (steps []byte) {
	done := 0
	for _, run := range append(slices.Clip(runs), codec.Run{At: len(reply), From: base}) {
		steps = append(binary.AppendUvarint(steps, uint64(run.At-done)), reply[done:run.At]...)
		steps = binary.AppendUvarint(binary.AppendUvarint(steps, uint64(run.From-base)), uint64(run.Length))
		done = run.At + run.Length
	}
	return steps
}

// Rebuild takes the steps, and checks that they give one value whose contents are of that version.
// It writes over spare, if that is of about the right size. It allocates nothing for steps that
// are malformed, or give more than maxBytes.
func Rebuild(spare, base, steps []byte, version Version, maxBytes int) (codec.Value, []byte, error) {
	size := 0
	for rest := steps; len(rest) > 0; {
		added, copied, ok := cutStep(&rest, base)
		if !ok {
			return codec.Value{}, nil, errMalformed
		}
		if len(added)+len(copied) > maxBytes-size {
			return codec.Value{}, nil, errTooLarge
		}
		size += len(added) + len(copied)
	}
	reply := Room(spare, size)
	for rest := steps; len(rest) > 0; {
		added, copied, _ := cutStep(&rest, base)
		reply = append(append(reply, added...), copied...)
	}
	if VersionOf(version.In(reply)) != version {
		return codec.Value{}, nil, errWrong
	}
	value, ok, _ := new(codec.Scanner).Scan(reply, size)
	if !ok || value.Len() < size {
		return codec.Value{}, nil, errMalformed
	}
	return value, reply, nil
}

// Room returns an empty slice for size bytes, with a little more for the next reply. It is spare, if that fits.
func Room(spare []byte, size int) []byte {
	if size <= cap(spare) && cap(spare) <= 2*size {
		return spare[:0]
	}
	return make([]byte, 0, size+size/32)
}

// cutStep takes one step off the front: bytes of its own, and then some of the base.
func cutStep(steps *[]byte, base []byte) (added, copied []byte, ok bool) {
	n, ok := cutNumber(steps, len(*steps))
	if !ok || n > len(*steps) {
		return nil, nil, false
	}
	added, *steps = (*steps)[:n], (*steps)[n:]
	from, ok := cutNumber(steps, len(base))
	if !ok {
		return nil, nil, false
	}
	n, ok = cutNumber(steps, len(base)-from)
	return added, base[from : from+n], ok
}

func cutNumber(b *[]byte, most int) (int, bool) {
	n, width := binary.Uvarint(*b)
	if width <= 0 || n > uint64(most) {
		return 0, false
	}
	*b = (*b)[width:]
	return int(n), true
}
