package codec

// What Go allocates beside the data, in bytes.
const (
	boxBytes       = 16  // for a scalar in an interface
	bigBoxBytes    = 48  // for a slice or an extension in one
	mapHeaderBytes = 48  // for any map
	mapGroupSlots  = 8   // the least that a map with entries has room for
	mapInlineBytes = 128 // a larger key or element is held by pointer
	pointerBytes   = 8
)

// A cost is the memory that decoding into a type takes, beside the type's own
// size and the content of its strings.
type cost struct {
	once uint64 // for any value but nil; of a map, for one that has entries
	each uint64 // for each element or entry
}

func costOf(p *plan) cost {
	switch p.shape {
	case shapePointer:
		return cost{once: uint64(p.elem.typ.Size())}
	case shapeSlice:
		return cost{each: uint64(p.elem.typ.Size())}
	case shapeStruct:
		return cost{once: p.fields.embedded}
	case shapeInterface:
		return cost{once: bigBoxBytes}
	case shapeMap:
		slot, apart := uint64(1), uint64(0) // each slot has a control byte
		key, elem := uint64(p.key.typ.Size()), uint64(p.elem.typ.Size())
		for _, size := range []uint64{key, elem} {
			if size > mapInlineBytes {
				size, apart = pointerBytes, apart+size
			}
			slot += size
		}
		// A table is at most 7/8 full, and its size is rounded up to a power of two.
		return cost{once: mapHeaderBytes + mapGroupSlots*slot + key + elem, each: slot*16/7 + apart}
	}
	return cost{}
}

// A worstCost is the most that one item of each sort can cost, anywhere in a type.
type worstCost struct {
	scalar, container, element, entry uint64

	// Some of the type is decoded by go-msgpack or by a Selfer, which take a map
	// for a slice of its keys and values.
	lenient bool
	ownCode bool // that, or by an unmarshaller
}

func worstCostOf(root *plan) worstCost {
	var w worstCost
	seen := map[*plan]bool{nil: true}
	for todo := []*plan{root}; len(todo) > 0; todo = todo[1:] {
		p := todo[0]
		if seen[p] {
			continue
		}
		seen[p] = true
		todo = append(todo, p.key, p.elem, p.asSlice, p.asMap)
		for _, f := range p.fields.sorted {
			todo = append(todo, f.plan)
		}
		w.include(p)
	}
	return w
}

func (w *worstCost) include(p *plan) {
	once := p.cost.once
	for p.shape == shapePointer {
		p = p.elem
		once += p.cost.once
	}
	if p.shape == shapeInterface {
		w.container = max(w.container, once+p.asMap.cost.once)
	}
	w.container = max(w.container, once)
	if p.accepts&^(1<<familyArray|1<<familyMap) != 0 || p.coder != coderPlan {
		w.scalar = max(w.scalar, once)
	}
	if p.shape == shapeMap {
		w.entry = max(w.entry, p.cost.each)
	} else {
		w.element = max(w.element, p.cost.each)
	}
	w.lenient = w.lenient || p.coder != coderPlan
	w.ownCode = w.ownCode || w.lenient || p.shape == shapeBinary || p.shape == shapeText
}

// of returns the most that v can cost, wherever in the type its items go. It
// counts in floating point, which cannot wrap round.
func (w *worstCost) of(v Value) float64 {
	elements, entries := float64(v.counts.elements), float64(v.counts.entries)
	return float64(v.Len()) +
		float64(w.scalar)*(1+elements+2*entries) +
		float64(w.container)*float64(v.counts.containers) +
		float64(w.element)*elements +
		float64(w.entry)*entries
}

// ofLenient is like of, for a decoder that may put a map's entries in a slice.
func (w *worstCost) ofLenient(v Value) float64 {
	return w.of(v) + float64(w.element)*2*float64(v.counts.entries)
}
