package codec

import (
	"cmp"
	"slices"
)

const (
	// Below the top level, a container of over splitBytes is cut into parts too, down to splitDepth.
	splitBytes = 16 << 10
	splitDepth = 4
	// An outline has at most freeParts, and one more for every bytesPerPart of its value.
	freeParts    = 1 << 16
	bytesPerPart = 32

	partSize = 32

	// maxSearches of a whole outline take about as long as making a map of it.
	maxSearches = 32
)

// An Outline tells what a later value has in common with this one, and holds none of its bytes.
// Its parts are the rows of the value's lists, and the entries of its maps. It never changes.
type Outline struct{ parts []part }

// A part has three hashes.
type part struct {
	start, end uint32
	place      uint64 // of the keys that lead to its list or map
	exact      uint64 // of its bytes
	matched    uint64 // of both, and perhaps without the order of its maps
}

// Size is the memory that the outline holds.
func (o Outline) Size() int { return cap(o.parts) * partSize }

// A Run is bytes that two values have in common.
type Run struct {
	At, From int // in the later value, and in the earlier one
	Length   int
}

// Compare outlines what [Append] has written, and lists in order what it repeats of an earlier value.
// It leaves out the parts of that value which begin before from.
func Compare(value []byte, earlier Outline, from int) (outline Outline, runs []Run) {
	m := match(value, earlier, nil, false)
	for i, p := range m.parts {
		if m.origins[i] < 0 {
			continue
		}
		old := earlier.parts[m.origins[i]]
		if int(old.start) < from {
			continue
		}
		run := Run{int(p.start), int(old.start), int(p.end - p.start)}
		if n := len(runs) - 1; n >= 0 && runs[n].At+runs[n].Length == run.At && runs[n].From+runs[n].Length == run.From {
			runs[n].Length += run.Length
		} else {
			runs = append(runs, run)
		}
	}
	return Outline{m.parts}, runs
}

// A matcher outlines a value, and finds each part in an earlier outline.
type matcher struct {
	reader
	parts   []part
	origins []int32   // for each part, the earlier one that it matches, or -1
	lists   []topList // in order
	room    int       // for more parts

	anyOrder bool // rows match whatever the order of their maps, which takes longer to find out
	earlier  []part
	repeats  []Run // that are known beforehand, and not yet passed
	expected int   // the earlier part that followed the last match
	missed   bool  // it has failed to come, and is not tried again
	searches int
	byHash   map[uint64]int32 // of earlier; made after maxSearches
}

// A topList is a list that is the value of a top-level key.
type topList struct {
	name  string
	pos   int // of its first row
	first int // the part that is its first row
}

func match(value []byte, earlier Outline, repeats []Run, anyOrder bool) *matcher {
	m := &matcher{reader: reader{bytes: value}, earlier: earlier.parts, repeats: repeats, anyOrder: anyOrder, room: freeParts + len(value)/bytesPerPart}
	if m.peek() == familyMap && m.reserve() {
		m.entries(0, 0)
	}
	return m
}

// reserve reports whether the next value is a container, and there is room for a part for each of its items.
func (m *matcher) reserve() bool {
	if !m.atContainer() {
		return false
	}
	header := m.reader
	n := int(header.next().number)
	if n > m.room {
		return false
	}
	m.room -= n
	const fewMore = 16 // for the keys that follow a list
	if need := len(m.parts) + n; need > cap(m.parts) {
		need = max(need+fewMore, 2*len(m.parts))
		m.parts, m.origins = append(make([]part, 0, need), m.parts...), append(make([]int32, 0, need), m.origins...)
	}
	return true
}

func (m *matcher) entries(place uint64, depth int) {
	for range m.next().number {
		if m.takeExpected(place) {
			continue
		}
		start := m.pos
		key := m.skip()
		switch value := m.reader; {
		case depth > 0 && (depth == splitDepth || len(value.skip()) <= splitBytes) || !m.reserve():
			m.skip()
			m.add(start, place, 0)
		case m.peek() == familyMap:
			m.entries(combine(place+'m', hashOf(key)), depth+1)
		default:
			m.rows(combine(place+'a', hashOf(key)), key, depth)
		}
	}
}

func (m *matcher) rows(place uint64, key []byte, depth int) {
	n := m.next().number
	if depth == 0 && n > 0 {
		m.lists = append(m.lists, topList{string(textOf(key)), m.pos, len(m.parts)})
	}
	for range n {
		switch start := m.pos; {
		case m.takeExpected(place):
		case m.anyOrder:
			m.add(start, place, m.unorderedHash())
		default:
			m.skip()
			m.add(start, place, 0)
		}
	}
}

// takeExpected takes the next part if it has not changed or moved, as most have not. It need not be parsed.
func (m *matcher) takeExpected(place uint64) bool {
	if m.missed || m.expected >= len(m.earlier) {
		return false
	}
	p := m.earlier[m.expected]
	end := m.pos + int(p.end-p.start)
	if m.missed = p.place != place || end > len(m.bytes) || !m.isRepeated(p) && hashOf(m.bytes[m.pos:end]) != p.exact; m.missed {
		return false
	}
	p.start, p.end, m.pos = uint32(m.pos), uint32(end), end
	m.parts, m.origins = append(m.parts, p), append(m.origins, int32(m.expected))
	m.expected++
	return true
}

// isRepeated reports whether the next bytes are known to be those of an earlier part, so that they need not be read.
func (m *matcher) isRepeated(p part) bool {
	for len(m.repeats) > 0 && m.repeats[0].At+m.repeats[0].Length <= m.pos {
		m.repeats = m.repeats[1:]
	}
	if len(m.repeats) == 0 {
		return false
	}
	run := m.repeats[0]
	return run.At <= m.pos && m.pos-run.At == int(p.start)-run.From && int(p.end) <= run.From+run.Length
}

// add takes the bytes from start on as a part. It is matched by those, unless it has an unordered hash.
func (m *matcher) add(start int, place, unordered uint64) {
	exact := hashOf(m.bytes[start:m.pos])
	p := part{uint32(start), uint32(m.pos), place, exact, cmp.Or(unordered, exact) ^ place}
	origin := m.find(p.matched)
	m.parts, m.origins = append(m.parts, p), append(m.origins, origin)
	if origin >= 0 {
		m.expected, m.missed = int(origin)+1, false
	}
}

func (m *matcher) find(hash uint64) int32 {
	for i := m.expected; i < min(m.expected+2, len(m.earlier)); i++ { // after one row was changed or removed
		if m.earlier[i].matched == hash {
			return int32(i)
		}
	}
	if m.searches++; m.searches <= maxSearches {
		return int32(slices.IndexFunc(m.earlier, func(p part) bool { return p.matched == hash }))
	}
	if m.byHash == nil {
		m.byHash = make(map[uint64]int32, len(m.earlier))
		for i, p := range m.earlier {
			m.byHash[p.matched] = int32(i)
		}
	}
	if i, ok := m.byHash[hash]; ok {
		return i
	}
	return -1
}
