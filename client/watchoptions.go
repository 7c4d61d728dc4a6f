package client

import (
	"time"

	"github.com/punctual/punctual/internal/watching"
)

// WatchOption adjusts a [Watch].
type WatchOption func(*watchOptions)

type watchOptions struct{ watching.Options }

// MinInterval sets the least time between updates once a burst of three is spent.
// A lone change is never delayed. The default, which 0 also gives, is 100 ms.
func MinInterval(d time.Duration) WatchOption {
	return func(o *watchOptions) { o.MinInterval = d }
}

// OnConfirm has f called, on the consumer's goroutine, each time a server confirms
// the data: before each update, and when a poll ends with nothing new. While all is
// well that is at least once in every MaxQueryTime and a sixteenth.
// If the option is given more than once, the functions run in that order.
func OnConfirm(f func(time.Time)) WatchOption {
	return func(o *watchOptions) {
		if f != nil {
			o.OnConfirm = append(o.OnConfirm, f)
		}
	}
}

// OnlyChanges leaves out an update whose contents equal those of the last, although the index
// has moved. The first update, a Reset, and the first answer after an error are always yielded.
func OnlyChanges() WatchOption {
	return func(o *watchOptions) { o.OnlyChanges = true }
}

// StartFromLeader has a watch with AllowStale take its first state from the leader, so that it
// cannot begin with an old one from a server that is catching up. Until there is a leader it yields errors.
func StartFromLeader() WatchOption {
	return func(o *watchOptions) { o.StartFromLeader = true }
}

// ReuseRows has a watch decode only the rows that have changed in a reply's top-level lists, on any server.
// The others are taken from the reply before. So replies share their rows, and nobody may change a row or
// what it points to. The lists themselves are the consumer's, to sort or filter. A source of package httpapi ignores it.
func ReuseRows() WatchOption {
	return func(o *watchOptions) { o.ReuseRows = true }
}
