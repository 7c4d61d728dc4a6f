package query

import "time"

// Request is what every request implements, through a pointer. It lets the
// client ask each retry for only the wait that remains.
type Request interface {
	// TimeToBlock is how long a server may hold the request. 0 means not at all.
	TimeToBlock() time.Duration
	// SetTimeToBlock changes the wait. After SetTimeToBlock(0) the request must not block.
	SetTimeToBlock(time.Duration)
}

// Blocking is a request that can wait until the data's index is greater than its own. Embed
// [Options] to implement it.
type Blocking interface {
	Request
	QueryOptions() *Options
}

// NoWait is embedded by requests that never block. It adds nothing to the wire.
type NoWait struct{}

// TimeToBlock is always 0.
func (NoWait) TimeToBlock() time.Duration { return 0 }

// SetTimeToBlock does nothing.
func (NoWait) SetTimeToBlock(time.Duration) {}
