// Package diff writes and reads the difference between two replies. docs/internals/wire.md has the format.
package diff

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/punctual/punctual/internal/codec"
)

// cachedBytes is how much of a reply is copied at a time, so that it is checked while the processor still has it.
const cachedBytes = 32 << 10

var (
	errMalformed = errors.New("the difference is malformed")
	errTooLarge  = errors.New("the difference gives a reply over the limit")
	errWrong     = errors.New("the difference does not give the reply that its digest names")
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
	if n := len(runs) - 1; n < 0 || runs[n].At+runs[n].Length < len(reply) {
		runs = append(slices.Clip(runs), codec.Run{At: len(reply), From: base})
	}
	for _, run := range runs {
		steps = append(binary.AppendUvarint(steps, uint64(run.At-done)), reply[done:run.At]...)
		steps = binary.AppendUvarint(binary.AppendUvarint(steps, uint64(run.From-base)), uint64(run.Length))
		done = run.At + run.Length
	}
	return steps
}

// Rebuild takes the steps, and checks that they give one value whose contents are of that version.
// It writes over spare, if that is of about the right size. It allocates nothing for steps that
// are malformed, or give more than maxBytes.
func Rebuild(spare, base, steps []byte, version Version, maxBytes int) (reply []byte, value codec.Value, err error) {
	size, err := sizeOf(base, steps, maxBytes)
	if err != nil || version.Length > uint64(size) {
		return nil, value, cmp.Or(err, errWrong)
	}
	var scanner codec.Scanner
	digest, hashed := xxhash.New(), size-int(version.Length)
	for reply = Room(spare, size); len(steps) > 0; {
		added, copied, _ := cutStep(&steps, base)
		for _, bytes := range [][]byte{added, copied} {
			for chunk := range slices.Chunk(bytes, cachedBytes) {
				if reply = append(reply, chunk...); len(reply) > hashed {
					_, _ = digest.Write(reply[hashed:]) // it cannot fail
					hashed = len(reply)
				}
				var whole bool
				if value, whole, err = scanner.Scan(reply, size); err != nil || whole && value.Len() < size {
					return nil, value, errMalformed
				}
			}
		}
	}
	if value.Len() == 0 || digest.Sum64() != version.Digest {
		return nil, value, errWrong
	}
	return reply, value, nil
}

// LongRuns lists the long copies among steps that [Rebuild] has taken. Their base began at offset in its reply.
func LongRuns(base, steps []byte, offset int) (runs []codec.Run) {
	const long = 4 << 10 // so the list is far smaller than the reply
	for at := 0; len(steps) > 0; {
		added, copied, _ := cutStep(&steps, base)
		if at += len(added); len(copied) >= long {
			runs = append(runs, codec.Run{At: at, From: offset + cap(base) - cap(copied), Length: len(copied)})
		}
		at += len(copied)
	}
	return runs
}

func sizeOf(base, steps []byte, maxBytes int) (size int, err error) {
	for len(steps) > 0 {
		added, copied, ok := cutStep(&steps, base)
		if !ok {
			return 0, errMalformed
		}
		if len(added)+len(copied) > maxBytes-size {
			return 0, errTooLarge
		}
		size += len(added) + len(copied)
	}
	return size, nil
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
