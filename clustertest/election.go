package clustertest

import (
	"slices"
	"time"
)

// election is who leads, and when that will change.
type election struct {
	leader    *node     // stays leader for a while after it loses its quorum
	previous  *node     // the last leader; the server after it wins the next election
	due       time.Time // when the leader steps down or a new one is elected; zero if neither is pending
	suspended bool
}

func (e *election) clearLeader(nextElection time.Time) {
	e.leader, e.due = nil, nextElection
}

func (e *election) install(n *node) {
	e.leader, e.previous, e.due = n, n, time.Time{}
}

func (c *Cluster) hasQuorum() bool {
	votes := 0
	for _, n := range c.nodes {
		if n.connected() {
			votes++
		}
	}
	return votes > len(c.nodes)/2
}

// leads reports whether n can commit a write.
func (c *Cluster) leads(n *node) bool {
	return n != nil && n == c.election.leader && n.connected() && c.hasQuorum()
}

// successor returns the first connected server after the last leader.
func (c *Cluster) successor() *node {
	last := slices.Index(c.nodes, c.election.previous)
	for i := range c.nodes {
		if n := c.nodes[(last+1+i)%len(c.nodes)]; n.connected() {
			return n
		}
	}
	return nil
}

// schedule tracks the earliest moment at which settle must run again.
type schedule struct{ now, next time.Time }

// reached reports whether t has come, and if not, arranges to be asked again.
func (s *schedule) reached(t time.Time) bool {
	if !s.now.Before(t) {
		return true
	}
	if s.next.IsZero() || t.Before(s.next) {
		s.next = t
	}
	return false
}

// settle works out what follows from a fault, a write or the passing of time,
// and wakes whatever waits on the cluster. The caller holds c.mu.
func (c *Cluster) settle() {
	s := &schedule{now: time.Now()}
	c.settleElection(s)
	for _, n := range c.nodes {
		c.settleNode(s, n)
	}
	c.settleLinks(s)

	close(c.changed)
	c.changed = make(chan struct{})
	if c.settleTimer != nil {
		c.settleTimer.Stop()
	}
	if !s.next.IsZero() && c.ended.Err() == nil {
		c.settleTimer = time.AfterFunc(s.next.Sub(s.now), func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.settle()
		})
	}
}

func (c *Cluster) settleElection(s *schedule) {
	e := &c.election
	due := func() bool {
		if e.due.IsZero() {
			e.due = s.now.Add(c.cfg.Election / 2)
		}
		return s.reached(e.due)
	}
	if e.leader != nil && !c.leads(e.leader) && due() {
		e.clearLeader(time.Time{})
	}
	switch {
	case c.leads(e.leader):
		e.due = time.Time{}
	case e.leader != nil:
	case e.suspended || !c.hasQuorum():
		e.due = time.Time{}
	case due():
		e.install(c.successor())
	}
}

func (c *Cluster) settleNode(s *schedule, n *node) {
	for p := range n.pipes {
		p.throttle(n.bandwidth)
		if p.hold(n.frozen, n.partitioned); p.finished() {
			delete(n.pipes, p)
		}
	}
	if n.connected() && c.leads(c.election.leader) {
		n.leader, n.lostAt = c.election.leader, time.Time{}
		if n.state != c.state {
			n.state = c.state
			n.wake.Next()
		}
		return
	}
	if n.lostAt.IsZero() {
		n.lostAt = s.now
	}
	deposed := n.leader == n && c.election.leader != n
	if n.leader != nil && (deposed || s.reached(n.lostAt.Add(c.cfg.Election/2))) {
		n.leader = nil
	}
}

// LoseLeader deposes the leader. Every server says at once that it has none,
// and there is no election until [Cluster.Elect].
func (c *Cluster) LoseLeader() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.election.clearLeader(time.Time{})
	c.election.suspended = true
	for _, n := range c.nodes {
		n.leader = nil
	}
	c.settle()
}

// Elect makes the first of the candidates that can lead the leader, at once.
// With no candidates it takes the server next in line. If none can lead, or
// there is no quorum, it only undoes [Cluster.LoseLeader].
//
// As with real servers, a change of leader releases no parked poll.
func (c *Cluster) Elect(candidates ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	winner := c.successor()
	if len(candidates) > 0 {
		winner = nil
		nodes := c.named(candidates)
		if i := slices.IndexFunc(nodes, (*node).connected); i >= 0 {
			winner = nodes[i]
		}
	}
	c.election.suspended = false
	if winner != nil && c.hasQuorum() {
		c.election.install(winner)
	}
	c.settle()
}
