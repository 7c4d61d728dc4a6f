package server

import "sync"

// Index is the version of some data, which polls wait on. The zero value is
// ready, and has the value 1, the index of an empty state. It is safe for concurrent use.
//
// Change the data first and the index second, so that no poll pairs a new index
// with old data.
type Index struct {
	mu      sync.Mutex
	value   uint64
	changed chan struct{} // nil while nobody waits
}

// Load returns the index, which is at least 1.
func (x *Index) Load() uint64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	return max(x.value, 1)
}

// Next raises the index by one, wakes the polls, and returns it. The first write gets 2.
func (x *Index) Next() uint64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.store(max(x.value, 1) + 1)
	return x.value
}

// Set gives the index a value that comes from elsewhere, such as a log, and wakes
// the polls. A lower value is for a restore.
func (x *Index) Set(value uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.store(value)
}

func (x *Index) store(value uint64) {
	x.value = value
	if x.changed != nil {
		close(x.changed)
		x.changed = nil
	}
}

// watch returns the index, and a channel that its next change closes.
func (x *Index) watch() (uint64, <-chan struct{}) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.changed == nil {
		x.changed = make(chan struct{})
	}
	return max(x.value, 1), x.changed
}
