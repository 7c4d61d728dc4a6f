package codec

import "fmt"

// inlineDepth is how deep a Scanner goes without allocating.
const inlineDepth = 14

// A Scanner finds where a value ends, as its bytes arrive. It looks at each
// header once and does not recurse. The zero Scanner is ready to use.
type Scanner struct {
	pos     uint32 // where the next item starts, which may be past the bytes at hand
	pending uint32 // how many items are still to come
	depth   uint32
	counts  counts

	// For each open container, how many items were pending outside it.
	outside [inlineDepth]uint32
	deeper  *[maxDepth - inlineDepth]uint32
}

// A Value is one whole msgpack value that has passed a [Scanner]. It refers to
// the scanned bytes, which must not change until it has been decoded.
type Value struct {
	bytes      []byte
	counts     counts
	maxDecoded int // 0 for the default
}

// counts holds a value's totals, at all depths.
type counts struct {
	containers uint32 // arrays and maps
	elements   uint32 // of arrays
	entries    uint32 // of maps
}

// Len returns the length of the encoded value in bytes.
func (v Value) Len() int { return len(v.bytes) }

// Bytes returns the encoded value.
func (v Value) Bytes() []byte { return v.bytes }

// Text returns the content of a string, and nothing for any other value.
func (v Value) Text() []byte { return textOf(v.bytes) }

// WithMaxDecoded returns v with another limit on the memory that it may decode to; 0 or less is the default.
func (v Value) WithMaxDecoded(bytes int) Value {
	v.maxDecoded = bytes
	return v
}

// Scan finds the end of the value that starts at buf[0]. Until ok is true, call it again with the same bytes and more.
func (s *Scanner) Scan(buf []byte, maxBytes int) (v Value, ok bool, err error) {
	if s.pos == 0 {
		s.pending = 1
	}
	err = s.advance(buf, uint64(min(max(maxBytes, 0), maxLen)))
	if err == nil {
		if s.pending > 0 || int(s.pos) > len(buf) {
			return Value{}, false, nil
		}
		v = Value{bytes: buf[:s.pos:s.pos], counts: s.counts}
	}
	s.pos, s.depth, s.counts = 0, 0, counts{}
	return v, err == nil, err
}

// advance passes every item whose header is in buf.
func (s *Scanner) advance(buf []byte, limit uint64) error {
	buf = buf[:min(uint64(len(buf)), limit)]
	pos, pending := uint64(s.pos), uint64(s.pending)
	var partial uint64 // what an unfinished header lacks beyond its first byte

	for pending > 0 && pos < uint64(len(buf)) {
		first := buf[pos]
		if first&0xe0 == fixStr { // most items; sparing them the table shortens the loop
			pos += 1 + uint64(first&0x1f)
			pending--
			continue
		}
		f := formats[first]
		if f.size == 1 { // a constant step lets the processor run ahead of the table
			pos++
			pending--
			continue
		}
		if f.size > 0 {
			pos += uint64(f.size)
			pending--
			continue
		}
		body := pos + 1 + uint64(f.width)
		if body > uint64(len(buf)) {
			partial = uint64(f.width)
			break
		}
		n := f.read(buf[pos+1:])
		pending--

		switch f.family {
		case familyString:
			pos = body + n
			continue
		case familyExt:
			// go-msgpack takes the next item for an empty extension's content, and
			// recurses without limit on a run of them.
			if n == 0 {
				return fmt.Errorf("%w: empty extension at byte %d", ErrMalformed, pos)
			}
			pos = body + 1 + n
			continue
		case familyArray:
			s.counts.elements += uint32(n)
		case familyMap:
			s.counts.entries += uint32(n)
			n *= 2
		default:
			return fmt.Errorf("%w: byte %d is not msgpack", ErrMalformed, pos)
		}

		if !s.open(uint32(pending)) {
			return fmt.Errorf("%w: nested more than %d deep", ErrTooLarge, maxDepth)
		}
		pos, pending = body, pending+n
		if pos+pending > limit {
			break
		}
	}

	// Each pending item takes a byte at least.
	if least := pos + pending + partial; least > limit {
		return fmt.Errorf("%w: at least %d bytes, and the limit is %d", ErrTooLarge, least, limit)
	}
	s.pos, s.pending = uint32(pos), uint32(pending)
	return nil
}

// open enters a container after which pending items are still to come, unless
// it is too deep. Containers that have ended are left only now, so that scalars
// need not look at the stack.
func (s *Scanner) open(pending uint32) bool {
	for s.depth > 0 && pending < *s.level(s.depth - 1) {
		s.depth--
	}
	if s.depth == maxDepth {
		return false
	}
	if s.depth == inlineDepth && s.deeper == nil {
		s.deeper = new([maxDepth - inlineDepth]uint32)
	}
	*s.level(s.depth) = pending
	s.depth++
	s.counts.containers++
	return true
}

func (s *Scanner) level(depth uint32) *uint32 {
	if depth < inlineDepth {
		return &s.outside[depth]
	}
	return &s.deeper[depth-inlineDepth]
}
