package codec

import (
	"reflect"
	"strings"
)

const (
	// In a value of over blockBytes, strings of up to sharedBytes are cut from blocks of that size.
	blockBytes  = 2 << 10
	sharedBytes = 128
)

// text copies a string out of the value. A list has many short ones, and an allocation for each would be much of its cost.
func (d *decoder) text(b []byte) string {
	if len(b) <= 1 || len(b) > sharedBytes || len(d.bytes) <= blockBytes || d.unshared {
		return string(b)
	}
	if len(b) > d.block.Cap()-d.block.Len() {
		d.block = strings.Builder{}
		d.block.Grow(min(blockBytes, len(b)+len(d.bytes)-d.pos))
	}
	start := d.block.Len()
	d.block.Write(b)
	return d.block.String()[start:]
}

// An entryVars holds the key and the element of a map, on their way in or out.
type entryVars struct {
	plan      *plan
	key, elem reflect.Value
}

// spareVars are those that no map is using. The rows of a list reuse them.
type spareVars [4]entryVars

func (s *spareVars) take(p *plan) entryVars {
	for i := range s {
		if vars := s[i]; vars.plan == p {
			s[i].plan = nil
			return vars
		}
	}
	return entryVars{p, reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()}
}

func (s *spareVars) put(vars entryVars) {
	for i := range s {
		if s[i].plan == nil {
			s[i] = vars
			return
		}
	}
}
