package watch

import (
	"fmt"
	"iter"
	"slices"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/rpc"
)

// Diff leads from one state to the next. No key is in it twice.
// Its items are kept for the next comparison, so nothing that they point to may be changed.
type Diff[Item any] struct {
	// Added and Changed have the new items, in the order of the new state.
	Added, Changed []Item
	// Removed has the items as they last were, in the order of the old state.
	Removed []Item
	// Reset is as in [client.Update]. The diff still leads on from the last state.
	Reset bool
}

// Changes yields the difference between each state and the one before, so that applying every diff
// gives the latest state. The first diff adds all items. It is yielded even if it is empty, and so
// are a Reset and the first diff after an error.
//
// Items with the same key are compared by [reflect.DeepEqual], which follows pointers and maps.
// To ignore a field, have items return copies without it.
//
// Errors are passed on, and remove nothing. A state in which two items have the same key is
// skipped, with an error that matches [rpc.ErrInvalid].
func Changes[Reply, Item any, K comparable](
	updates iter.Seq2[client.Update[Reply], error],
	items func(*Reply) []Item,
	key func(Item) K,
) iter.Seq2[Diff[Item], error] {
	return func(yield func(Diff[Item], error) bool) {
		if updates == nil || items == nil || key == nil {
			yield(Diff[Item]{}, fmt.Errorf("watch: %w: an argument of Changes is nil", rpc.ErrInvalid))
			return
		}
		var last keyed[Item, K]
		var upToDate, reset bool
		for update, err := range updates {
			reset = reset || update.Reset // also that of a state that is skipped
			var next keyed[Item, K]
			if err = errorOf(update, err); err == nil {
				next, err = newKeyed(items(update.Reply), key)
			}
			if err != nil {
				if upToDate = false; !yield(Diff[Item]{}, err) {
					return
				}
				continue
			}
			diff := next.since(last)
			diff.Reset = reset
			isNews := !upToDate || reset || len(diff.Added)+len(diff.Changed)+len(diff.Removed) > 0
			last, upToDate, reset = next, true, false
			if isNews && !yield(diff, nil) {
				return
			}
		}
	}
}

// keyed is the items of one state.
type keyed[Item any, K comparable] struct {
	items    []Item
	keys     []K
	position map[K]int
}

func newKeyed[Item any, K comparable](items []Item, key func(Item) K) (keyed[Item, K], error) {
	// The slice is copied, since the caller may fill the same one each time.
	k := keyed[Item, K]{slices.Clone(items), make([]K, len(items)), make(map[K]int, len(items))}
	for i, item := range items {
		k.keys[i] = key(item)
		if first, taken := k.position[k.keys[i]]; taken {
			// The key is left out, as it may be a secret.
			return k, fmt.Errorf("watch: %w: items %d and %d have the same key; a key must tell all items apart, also across namespaces", rpc.ErrInvalid, first, i)
		}
		k.position[k.keys[i]] = i
	}
	return k, nil
}

func (k keyed[Item, K]) since(old keyed[Item, K]) (diff Diff[Item]) {
	for i, key := range k.keys {
		if j, existed := old.position[key]; !existed {
			diff.Added = append(diff.Added, k.items[i])
		} else if !equal(&old.items[j], &k.items[i]) {
			diff.Changed = append(diff.Changed, k.items[i])
		}
	}
	for j, key := range old.keys {
		if _, exists := k.position[key]; !exists {
			diff.Removed = append(diff.Removed, old.items[j])
		}
	}
	return diff
}
