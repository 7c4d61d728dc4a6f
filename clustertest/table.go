package clustertest

import (
	"context"
	"iter"
)

// Table is a value that the cluster replicates, with the index of its last
// write. Servers that lag and snapshots keep old values, so a value must never
// be changed in place: copy a map or a slice before writing to it.
type Table[S any] struct {
	cluster *Cluster
	id      int
	empty   S
}

// NewTable adds a table whose value is empty until it is first written.
func NewTable[S any](c *Cluster, empty S) *Table[S] {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tables++
	return &Table[S]{cluster: c, id: c.tables - 1, empty: empty}
}

func (t *Table[S]) in(s *state) (value S, index uint64) {
	v := s.table(t.id)
	if v.index == 0 {
		return t.empty, t.cluster.product.emptyIndex
	}
	value, _ = v.value.(S) // fails only for a nil interface, which is the zero S
	return value, v.index
}

// Get returns the latest value.
func (t *Table[S]) Get() S {
	t.cluster.mu.Lock()
	defer t.cluster.mu.Unlock()
	value, _ := t.in(t.cluster.state)
	return value
}

// Set writes value, as another client of the cluster might, and returns the
// write's index. It works whatever faults there are, but servers learn of it
// only from a leader.
func (t *Table[S]) Set(value S) uint64 {
	return t.Update(func(S, uint64) S { return value })
}

// Update is like [Table.Set], with a value that next makes from the latest one
// and the index of this write. Writes run one at a time, so next must not write
// to a table, restore or rebuild.
func (t *Table[S]) Update(next func(old S, index uint64) S) uint64 {
	defer t.cluster.lockWrites()()
	index, _ := t.commit(func(old S, index uint64) (S, error) { return next(old, index), nil })
	return index
}

// commit writes what next returns, unless it fails. The caller has locked writes.
func (t *Table[S]) commit(next func(old S, index uint64) (S, error)) (uint64, error) {
	c := t.cluster
	c.mu.Lock()
	old, _ := t.in(c.state)
	index := c.nextIndex
	c.mu.Unlock()

	value, err := next(old, index)
	if err != nil {
		return 0, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.state, c.nextIndex = c.state.with(t.id, version{value, index}), index+1
	c.settle()
	return index, nil
}

// Follow yields the table's index and value now and after each change, until
// ctx ends. A slow consumer skips to the latest. Given the context of a handler
// mounted with [Handle] or [HandleStream], it sees what stale reads on that
// handler's server see.
func (t *Table[S]) Follow(ctx context.Context) iter.Seq2[uint64, S] {
	c := t.cluster
	n, _ := ctx.Value(nodeKey{}).(*node)
	return func(yield func(uint64, S) bool) {
		var value S
		var index uint64
		first := true
		moved := func() bool {
			view, last := c.state, index
			if n != nil {
				view = n.view(true)
			}
			value, index = t.in(view)
			return first || index != last
		}
		for c.await(ctx, moved) == nil && yield(index, value) {
			first = false
		}
	}
}
