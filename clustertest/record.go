package clustertest

import (
	"slices"
	"time"

	"github.com/punctual/punctual/query"
)

// recordLimit is how many requests are remembered for each method.
const recordLimit = 10_000

// Method is any method declared with package rpc.
type Method interface{ Name() string }

// Request is what a server was asked by a client.
type Request struct {
	Server        string
	Time          time.Time     // when the server read it
	Wait          time.Duration // how long it may block; 0 without an index
	MinQueryIndex uint64
	AllowStale    bool
}

// Requests returns the latest 10,000 requests for m, oldest first. Requests
// that failed are included. One that was forwarded appears once, under the
// server that the client sent it to.
func (c *Cluster) Requests(m Method) []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests[m.Name()])
}

func describe(n *node, req any) Request {
	r := Request{Server: n.addr}
	if q, ok := req.(query.Request); ok {
		r.Wait = q.TimeToBlock()
	}
	opts := optionsOf(req)
	r.MinQueryIndex, r.AllowStale = opts.MinQueryIndex, opts.AllowStale
	return r
}

func optionsOf(req any) query.Options {
	if q, ok := req.(query.Blocking); ok {
		return *q.QueryOptions()
	}
	return query.Options{}
}

// record adds r to the record. The caller holds c.mu.
func (c *Cluster) record(method string, r Request) {
	r.Time = time.Now()
	kept := c.requests[method]
	if len(kept) == recordLimit {
		kept = kept[1:]
	}
	c.requests[method] = append(kept, r)
}

// Stats counts the connections and calls that clients have on servers.
type Stats struct {
	Accepted int // connections ever made, across restarts
	Open     int // connections that the server has not yet closed
	Parked   int // blocking queries not yet answered, forwarded and held ones included
}

// Stats returns the sum of the counts for the named servers.
func (c *Cluster) Stats(addrs ...string) Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	var sum Stats
	for _, n := range c.named(addrs) {
		sum.Accepted += n.accepted
		sum.Parked += n.parked
		for p := range n.pipes {
			if p.open() {
				sum.Open++
			}
		}
	}
	return sum
}
