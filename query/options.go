package query

import "time"

// defaultWait is what Nomad and Consul wait when a request names no time.
const defaultWait = 5 * time.Minute

// Options is embedded by requests that may block.
type Options struct {
	// MinQueryIndex makes the request wait until the data's index is greater.
	// With 0 it is answered at once.
	MinQueryIndex uint64
	// MaxQueryTime is how long to wait. 0 means 5 minutes.
	MaxQueryTime time.Duration
	// AllowStale lets any server answer from its own state, not only the leader.
	// The client still asks the leader to confirm an answer that is empty, older than
	// MinQueryIndex, or a permission denied.
	AllowStale bool
}

// TimeToBlock is 0 without an index, and 5 minutes with an index and no MaxQueryTime.
func (o Options) TimeToBlock() time.Duration {
	switch {
	case o.MinQueryIndex == 0:
		return 0
	case o.MaxQueryTime == 0:
		return defaultWait
	}
	return o.MaxQueryTime
}

// SetTimeToBlock sets MaxQueryTime. A wait of 0 or less also clears the index,
// since a server reads a zero wait as its default.
func (o *Options) SetTimeToBlock(wait time.Duration) {
	if wait <= 0 {
		o.MinQueryIndex, o.MaxQueryTime = 0, 0
		return
	}
	o.MaxQueryTime = wait
}

// QueryOptions returns o, so that the client can reach it inside any request.
func (o *Options) QueryOptions() *Options { return o }
