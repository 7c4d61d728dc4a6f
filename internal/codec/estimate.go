package codec

import (
	"fmt"
	"reflect"
)

// checkSize refuses v if decoding it by p would take too much memory. For most values the
// scanner's totals are enough; the rest are estimated item by item.
func checkSize(v Value, p *plan) *fieldError {
	limit := growthFactor*float64(v.Len()) + growthFloor
	if v.maxDecoded > 0 {
		limit = float64(v.maxDecoded)
	}
	if !p.worst.lenient && p.worst.of(v) <= limit {
		return nil
	}
	s := sizeEstimator{reader: reader{bytes: v.bytes}, limit: limit}
	return s.value(p, false)
}

// A sizeEstimator adds up what decoding a value would allocate, without decoding it.
type sizeEstimator struct {
	reader
	total, limit float64
}

func (s *sizeEstimator) add(bytes float64) *fieldError {
	if s.total += bytes; s.total > s.limit {
		return s.tooLarge()
	}
	return nil
}

func (s *sizeEstimator) tooLarge() *fieldError {
	reason := fmt.Sprintf("a message of %d bytes would decode to more than %.0f", len(s.bytes), s.limit)
	return &fieldError{class: ErrTooLarge, reason: reason}
}

// value adds the size of the next value. It is lenient within a type that go-msgpack or a
// Selfer decodes, where what does not fit the plan may still be accepted.
func (s *sizeEstimator) value(p *plan, lenient bool) *fieldError {
	got := s.peek()
	if got == familyNil {
		s.pos++
		return nil
	}
	for ; p.shape == shapePointer; p = p.elem {
		s.total += float64(p.cost.once)
	}
	lenient = lenient || p.coder != coderPlan
	if !p.accepts.has(got) {
		if lenient {
			return s.atWorst(p)
		}
		return typeMismatch(got.String(), p)
	}

	if p.shape == shapeInterface {
		box := boxBytes
		switch got {
		case familyArray:
			p, box = p.asSlice, bigBoxBytes
		case familyMap:
			p = p.asMap
		case familyExt:
			box = bigBoxBytes
		}
		s.total += float64(box)
	}

	switch {
	case got == familyArray:
		return s.list(p, lenient)
	case got == familyMap && p.shape == shapeMap:
		return s.entries(p, lenient)
	case got == familyMap:
		return s.fields(p, lenient)
	case got == familyString, got == familyExt:
		return s.add(float64(len(s.skip())))
	}
	s.next()
	return s.add(0)
}

func (s *sizeEstimator) list(p *plan, lenient bool) *fieldError {
	n := int(s.next().number)
	if f := s.add(float64(n) * float64(p.cost.each)); f != nil {
		return f
	}
	for i := range n {
		if f := s.value(p.elem, lenient); f != nil {
			return f.atIndex(i)
		}
	}
	return nil
}

func (s *sizeEstimator) entries(p *plan, lenient bool) *fieldError {
	n := int(s.next().number)
	if n == 0 {
		return s.add(mapHeaderBytes)
	}
	if f := s.add(float64(p.cost.once) + float64(n)*float64(p.cost.each)); f != nil {
		return f
	}
	for range n {
		key := s.bytes[s.pos:]
		if f := s.value(p.key, lenient); f != nil {
			return f.inKey()
		}
		if f := s.value(p.elem, lenient); f != nil {
			return f.atEncodedKey(key)
		}
	}
	return nil
}

func (s *sizeEstimator) fields(p *plan, lenient bool) *fieldError {
	if p.fields.unknown != nil { // it may keep nearly all of its bytes
		whole := s.reader
		s.total += float64(len(whole.skip()))
	}
	n := int(s.next().number)
	if f := s.add(float64(p.cost.once)); f != nil {
		return f
	}
	for range n {
		if f := s.field(p, lenient); f != nil {
			return f
		}
	}
	return nil
}

func (s *sizeEstimator) field(p *plan, lenient bool) *fieldError {
	if got := s.peek(); got != familyString {
		if !lenient {
			return typeMismatch(got.String()+" as a key", p)
		}
		s.skip()
		return s.atWorst(p)
	}
	switch field := *p.fields.slot(s.take(s.next())); {
	case field != nil:
		if f := s.value(field.plan, lenient); f != nil {
			return f.inField(field.name)
		}
	case p.coder != coderPlan: // the type may keep what it does not declare
		return s.value(planFor(reflect.TypeFor[any]()), lenient)
	default:
		s.skip()
	}
	return nil
}

// atWorst adds the size of the next value, as if each item went to the costliest place in p.
func (s *sizeEstimator) atWorst(p *plan) *fieldError {
	var scanner Scanner
	v, _, _ := scanner.Scan(s.bytes[s.pos:], maxLen) // it has passed once already
	s.pos += v.Len()
	return s.add(p.worst.ofLenient(v))
}
