package clustertest

import (
	"fmt"
	"slices"
)

// state is every table at one point of the cluster's history. It never changes,
// so a follower that lags and a snapshot are each just a pointer to one.
type state struct {
	index  uint64
	tables []version
}

// version is a table's value as of its last write. Index 0 means never written.
type version struct {
	value any
	index uint64
}

func (s *state) table(id int) version {
	if id < len(s.tables) {
		return s.tables[id]
	}
	return version{}
}

func (s *state) with(id int, v version) *state {
	tables := slices.Clone(s.tables)
	for len(tables) <= id {
		tables = append(tables, version{})
	}
	tables[id] = v
	return &state{index: v.index, tables: tables}
}

// lockWrites waits for the write in progress, and keeps others out until the
// function that it returns is called.
func (c *Cluster) lockWrites() (unlock func()) {
	c.writer <- struct{}{}
	return func() { <-c.writer }
}

// Index returns the index of the latest write to any table, or 1 if there is
// none. The first write has index 2.
func (c *Cluster) Index() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(c.state.index, 1)
}

// SkipTo gives the next write the given index, as if there had been many writes
// to other tables. It panics if that index has been used.
func (c *Cluster) SkipTo(index uint64) {
	defer c.lockWrites()()
	c.mu.Lock()
	defer c.mu.Unlock()
	if index < c.nextIndex {
		panic(fmt.Sprintf("clustertest: cannot skip back to index %d: the next write has %d", index, c.nextIndex))
	}
	c.nextIndex = index
}

// Snapshot is the contents of all of a cluster's tables at one moment. In the
// zero value they are empty.
type Snapshot struct{ state state }

// Snapshot returns the present contents of the tables, for [Cluster.Restore] or
// [Cluster.Rebuild] on the same cluster.
func (c *Cluster) Snapshot() Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Snapshot{*c.state}
}

// Restore loads s into the running cluster. The tables and their indexes go
// back, no connection breaks, the leader stays, and the next write has an index
// above all earlier ones. On Nomad a parked poll stays parked; on Consul it
// returns at once with the data from before the restore.
func (c *Cluster) Restore(s Snapshot) {
	defer c.lockWrites()()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.product.restoreReleases {
		c.restores++
	}
	c.state = &s.state
	c.settle()
}

// Rebuild replaces the cluster with a new one at the same addresses, loaded
// from s. Every server restarts, no server remembers the old state, and indexes
// go on from the snapshot's, so some are used a second time. The new cluster
// has a leader at once if it has a quorum, unless [Cluster.LoseLeader] is in
// force.
func (c *Cluster) Rebuild(s Snapshot) {
	defer c.lockWrites()()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state, c.nextIndex = &s.state, max(s.state.index, 1)+1
	for _, n := range c.nodes {
		c.stop(n)
		c.start(n)
		n.state, n.pinned = c.state, nil
	}
	if c.hasQuorum() && !c.election.suspended {
		c.election.install(c.successor())
	}
	c.settle()
}
