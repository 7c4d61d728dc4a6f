package server

import (
	"container/list"
	"sync"
	"time"
)

const (
	// keptBudget bounds the bytes of topics' replies that a server keeps for late polls, and again those of their outlines.
	keptBudget = 64 << 20
	// keptOverhead is about what anything that is kept costs beside its bytes.
	keptOverhead = 512
	// replyLife is how long a reply serves late polls.
	replyLife = time.Minute
)

// keeper holds on to things for a time after their last use, and within keptBudget. The newest may exceed that alone.
type keeper struct {
	life time.Duration

	mu     sync.Mutex
	byAge  list.List // of *kept, the oldest first
	bytes  int
	timer  *time.Timer // runs while anything is kept
	closed bool
}

type kept struct {
	drop func() // called once, without keeper.mu

	// Guarded by keeper.mu.
	bytes   int
	until   time.Time
	element *list.Element // nil once it is dropped
}

// add starts to keep an item. It may drop any item before it returns.
func (k *keeper) add(item *kept, bytes int) {
	k.mu.Lock()
	item.bytes, item.until, item.element = bytes+keptOverhead, time.Now().Add(k.life), k.byAge.PushBack(item)
	k.bytes += item.bytes
	k.mu.Unlock()
	k.trim()
}

// use starts an item's time again.
func (k *keeper) use(item *kept) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if item.element != nil {
		item.until = time.Now().Add(k.life)
		k.byAge.MoveToBack(item.element)
	}
}

// remove drops an item now.
func (k *keeper) remove(item *kept) {
	k.mu.Lock()
	wasKept := k.unlink(item)
	k.mu.Unlock()
	if wasKept {
		item.drop()
	}
}

func (k *keeper) unlink(item *kept) bool {
	if item.element == nil {
		return false
	}
	k.byAge.Remove(item.element)
	k.bytes, item.element = k.bytes-item.bytes, nil
	return true
}

func (k *keeper) trim() {
	for item := k.nextToDrop(); item != nil; item = k.nextToDrop() {
		item.drop()
	}
}

// nextToDrop unlinks the oldest item if it must go, and otherwise sets the timer for it.
func (k *keeper) nextToDrop() *kept {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.timer != nil {
		k.timer.Stop()
	}
	if k.byAge.Len() == 0 {
		return nil
	}
	oldest := k.byAge.Front().Value.(*kept)
	left := time.Until(oldest.until)
	if k.closed || left <= 0 || k.bytes > keptBudget && k.byAge.Len() > 1 {
		k.unlink(oldest)
		return oldest
	}
	k.timer = time.AfterFunc(left, k.trim)
	return nil
}

// close drops all that is kept, now or later.
func (k *keeper) close() {
	k.mu.Lock()
	k.closed = true
	k.mu.Unlock()
	k.trim()
}
