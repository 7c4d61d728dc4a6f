package codec

import (
	"fmt"
	"reflect"
)

// checkSize refuses v if decoding it by p would take too much memory. The
// scanner's totals clear most values at once; the rest are weighed item by item.
func checkSize(v Value, p *plan) *fault {
	limit := growthFactor*float64(v.Len()) + growthFloor
	if !p.worst.lenient && p.worst.of(v) <= limit {
		return nil
	}
	s := scale{reader: reader{bytes: v.bytes}, limit: limit}
	return s.value(p, false)
}

// A scale adds up what decoding a value would allocate, without decoding it.
type scale struct {
	reader
	total, limit float64
}

func (s *scale) add(bytes float64) *fault {
	if s.total += bytes; s.total > s.limit {
		return s.overweight()
	}
	return nil
}

func (s *scale) overweight() *fault {
	reason := fmt.Sprintf("a message of %d bytes would decode to more than %.0f", len(s.bytes), s.limit)
	return &fault{class: ErrTooLarge, reason: reason}
}

// value weighs the next value. It is lenient within a type that go-msgpack or a
// Selfer decodes, where what does not fit the plan may yet be taken.
func (s *scale) value(p *plan, lenient bool) *fault {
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
		return misfit(got.String(), p)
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

func (s *scale) list(p *plan, lenient bool) *fault {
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

func (s *scale) entries(p *plan, lenient bool) *fault {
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

func (s *scale) fields(p *plan, lenient bool) *fault {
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

func (s *scale) field(p *plan, lenient bool) *fault {
	if got := s.peek(); got != familyString {
		if !lenient {
			return misfit(got.String()+" as a key", p)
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

// atWorst weighs the next value as if each item went to the dearest place in p.
func (s *scale) atWorst(p *plan) *fault {
	var scanner Scanner
	v, _, _ := scanner.Scan(s.bytes[s.pos:], maxLen) // it has passed once already
	s.pos += v.Len()
	return s.add(p.worst.ofLenient(v))
}
