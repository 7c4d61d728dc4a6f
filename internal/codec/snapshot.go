package codec

import (
	"cmp"
	"math/rand/v2"
	"reflect"
	"slices"
)

// A Snapshot is what a watch remembers of a decoded reply, so that the work on the next follows what has changed.
// The zero value stands for no reply.
type Snapshot struct {
	// KeepRows has each later reply take its unchanged rows from the one before.
	KeepRows bool

	outline Outline
	digests []uint64 // by part: of a row as it was decoded
	lists   []decodedList
}

// A decodedList is a top-level list that was decoded row by row.
type decodedList struct {
	topList
	n int

	// Until the snapshot is settled.
	field   reflect.Value // in the reply
	origins []int32

	rows reflect.Value // a copy of field from then on, with KeepRows
}

// Known is what is known of a topic's reply beforehand.
type Known struct {
	Sorted  bool  // [Append] has written it
	Repeats []Run // bytes that it shares with the earlier reply, in order
}

// DecodeAfter is [Decode] for the reply that follows an earlier one.
func DecodeAfter[T any](v Value, into *T, earlier *Snapshot, known Known) (*Snapshot, error) {
	p, s := planFor(reflect.TypeFor[T]()), &Snapshot{KeepRows: earlier.KeepRows}
	if v.Len() == 0 || p.shape != shapeStruct || p.coder != coderPlan || p.fields.unknown != nil {
		return s, Decode(v, into)
	}
	if f := checkSize(v, p); f != nil {
		return nil, f
	}
	m := match(v.bytes, earlier.outline, known.Repeats, earlier.KeepRows)
	s.outline, s.digests = Outline{m.parts}, make([]uint64, len(m.parts))
	d := decoder{reader: reader{bytes: v.bytes}, rows: &rowDecoder{Snapshot: s, earlier: earlier, origins: m.origins, pending: m.lists, sorted: known.Sorted}}
	if f := d.value(p, reflect.ValueOf(into).Elem()); f != nil {
		return nil, f
	}
	return s, nil
}

// A rowDecoder is the part of a decoder that makes a snapshot.
type rowDecoder struct {
	*Snapshot
	earlier *Snapshot
	origins []int32
	pending []topList
	sorted  bool
	scratch encoder
}

// topListAt reports whether a top-level list has its first row at pos.
func (r *rowDecoder) topListAt(pos int) (list topList, ok bool) {
	for len(r.pending) > 0 && r.pending[0].pos < pos {
		r.pending = r.pending[1:]
	}
	if len(r.pending) == 0 || r.pending[0].pos != pos {
		return topList{}, false
	}
	return r.pending[0], true
}

// topRows fills the slice v, which has the length of the list.
func (d *decoder) topRows(p *plan, v reflect.Value, list topList) *fieldError {
	r, first, n := d.rows, list.first, v.Len()
	r.lists = slices.DeleteFunc(r.lists, func(l decodedList) bool { return l.name == list.name }) // a key that came twice
	origins, digests := r.origins[first:first+n], r.digests[first:first+n]
	r.lists = append(r.lists, decodedList{topList: list, n: n, field: v, origins: origins})
	// A row that outlives its neighbours would keep their block of strings.
	d.unshared = r.KeepRows && slices.ContainsFunc(origins, func(origin int32) bool { return origin >= 0 })
	defer func() { d.unshared = false }()

	for i := 0; i < n; {
		from := int(origins[i])
		old := r.earlier.listOf(from)
		if old != nil && r.KeepRows {
			end := i + 1
			for end < n && int(origins[end]) == from+end-i && from+end-i < old.first+old.n {
				end++
			}
			reflect.Copy(v.Slice(i, end), old.rows.Slice(from-old.first, old.n))
			copy(digests[i:end], r.earlier.digests[from:])
			i, d.pos = end, int(r.outline.parts[first+end-1].end)
			continue
		}
		row := v.Index(i)
		d.departed = false
		if f := d.value(p.elem, row); f != nil {
			return f.atIndex(i)
		}
		switch {
		case old != nil:
			digests[i] = r.earlier.digests[from]
		case r.sorted && !d.departed && !p.worst.ownCode: // encoding it again would give the same bytes
			digests[i] = r.outline.parts[first+i].exact
		default:
			digests[i] = r.scratch.digest(p.elem, row)
		}
		i++
	}
	return nil
}

// listOf returns the list that has the part as a row, or nil.
func (s *Snapshot) listOf(part int) *decodedList {
	for i := range s.lists {
		if l := &s.lists[i]; l.first <= part && part < l.first+l.n {
			return l
		}
	}
	return nil
}

// digest hashes what v's type declares, as v now holds it.
func (e *encoder) digest(p *plan, v reflect.Value) uint64 {
	e.out, e.depth, e.delegated, e.trial = e.out[:0], 0, false, false
	switch {
	case e.value(p, v) != nil:
		return rand.Uint64() // what cannot be compared counts as changed
	case e.delegated:
		return (&reader{bytes: e.out}).unorderedHash()
	}
	return hashOf(e.out)
}

// Digest hashes the reply that was decoded with s. It covers the fields that the type declares, and not the order
// of a map's entries. It must come before the reply is shared, and before any row of it changes.
func Digest[T any](s *Snapshot, reply *T) (sum uint64) {
	s.lists = slices.DeleteFunc(s.lists, func(l decodedList) bool { return l.field.Len() != l.n }) // its key came again, with no rows
	slices.SortFunc(s.lists, func(a, b decodedList) int { return cmp.Compare(a.name, b.name) })
	for _, l := range s.lists {
		sum = combine(sum, hashOf([]byte(l.name)))
		for _, row := range s.digests[l.first : l.first+l.n] {
			sum = combine(sum, row)
		}
		rows := l.field.Slice(0, l.n)
		l.field.SetZero() // while the rest is encoded
		defer l.field.Set(rows)
	}
	return combine(sum, new(encoder).digest(planFor(reflect.TypeFor[T]()), reflect.ValueOf(reply).Elem()))
}

// Settle lets go of the reply. With KeepRows it first copies the reply's lists, over those of the earlier
// snapshot, which is of no more use. So a consumer that sorts a list cannot spoil the next reply.
func (s *Snapshot) Settle(earlier *Snapshot) {
	for i := range s.lists {
		l := &s.lists[i]
		if s.KeepRows {
			l.copyRows(earlier)
		}
		l.field, l.origins = reflect.Value{}, nil
	}
}

func (l *decodedList) copyRows(earlier *Snapshot) {
	at := slices.IndexFunc(earlier.lists, func(old decodedList) bool { return old.name == l.name })
	if at < 0 || earlier.lists[at].rows.Cap() < l.n || earlier.lists[at].rows.Cap() > 2*l.n {
		l.rows = reflect.MakeSlice(l.field.Type(), l.n, l.n+l.n/16)
		reflect.Copy(l.rows, l.field)
		return
	}
	old := earlier.lists[at]
	old.rows.Slice(min(l.n, old.n), old.n).Clear()
	l.rows = old.rows.Slice(0, l.n)
	inPlace := func(i int) bool { return i < old.n && int(l.origins[i]) == old.first+i }
	start, end := 0, l.n
	for start < end && inPlace(start) {
		start++
	}
	for end > start && inPlace(end-1) {
		end--
	}
	reflect.Copy(l.rows.Slice(start, end), l.field.Slice(start, end))
}
