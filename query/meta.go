package query

import "time"

// Reply is the reply to a [Blocking] request. Embed [Meta] to implement it.
type Reply interface {
	QueryMeta() *Meta
}

// Meta is embedded by the replies of requests that may block.
type Meta struct {
	// Index is the version of the data: the next poll's MinQueryIndex. The client
	// reports 0 as 1, so that feeding it back always blocks.
	Index uint64
	// LastContact is how long the server had not heard from the leader when it read the data.
	LastContact time.Duration
	// KnownLeader says whether the server knew of a leader when it read the data.
	KnownLeader bool
}

// QueryMeta returns m, so that the client can reach it inside any reply.
func (m *Meta) QueryMeta() *Meta { return m }
