package codec

import "math"

// A reader takes items from bytes that a Scanner has passed, so it need not
// check for their end, and its callers may recurse.
type reader struct {
	bytes []byte
	pos   int
}

// An item is a scalar, or the header of anything else.
type item struct {
	family family
	width  uint8
	number uint64
}

func (r *reader) peek() family { return formats[r.bytes[r.pos]].family }

func (r *reader) next() item {
	f := formats[r.bytes[r.pos]]
	it := item{f.family, f.width, f.read(r.bytes[r.pos+1:])}
	r.pos += 1 + int(f.width)
	return it
}

// take returns the content of the string whose header was just read.
func (r *reader) take(it item) []byte {
	start := r.pos
	r.pos += int(it.number)
	return r.bytes[start:r.pos]
}

func (r *reader) atContainer() bool { return r.peek() >= familyArray }

// skipQuickly is skip for a value whose first byte is likely to give its length.
func (r *reader) skipQuickly() {
	if size := formats[r.bytes[r.pos]].size; size > 0 {
		r.pos += int(size)
	} else {
		r.skip()
	}
}

// skip passes one whole value and returns it.
func (r *reader) skip() []byte {
	bytes, start := r.bytes, r.pos
	pos := start
	for pending := 1; pending > 0; pending-- {
		first := bytes[pos]
		if first&0xe0 == fixStr {
			pos += 1 + int(first&0x1f)
			continue
		}
		f := formats[first]
		if f.size == 1 {
			pos++
			continue
		}
		if f.size > 0 {
			pos += int(f.size)
			continue
		}
		n := int(f.read(bytes[pos+1:]))
		pos += 1 + int(f.width)
		switch f.family {
		case familyString:
			pos += n
		case familyExt:
			pos += 1 + n
		case familyArray:
			pending += n
		case familyMap:
			pending += 2 * n
		}
	}
	r.pos = pos
	return bytes[start:pos]
}

// signed returns an integer's value, and whether an int64 holds it.
func (it item) signed() (int64, bool) {
	if it.family == familyUint {
		return int64(it.number), it.number <= math.MaxInt64
	}
	unused := 64 - 8*max(it.width, 1)
	return int64(it.number<<unused) >> unused, true
}

// unsigned returns an integer's value, and whether a uint64 holds it.
func (it item) unsigned() (uint64, bool) {
	if it.family == familyUint {
		return it.number, true
	}
	n, _ := it.signed()
	return uint64(n), n >= 0
}

// float returns the value of a float or an integer, and whether it is in range.
func (it item) float() (float64, bool) {
	switch {
	case it.family != familyFloat:
		n, ok := it.signed()
		return float64(n), ok
	case it.width == 4:
		return float64(math.Float32frombits(uint32(it.number))), true
	}
	return math.Float64frombits(it.number), true
}
