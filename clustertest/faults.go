package clustertest

import (
	"errors"
	"io"
)

// Kill ends servers as SIGKILL does. Their connections end, dials are refused,
// and calls that other servers had forwarded to them fail with EOF.
func (c *Cluster) Kill(addrs ...string) {
	c.apply(addrs, c.stop)
}

// Restart starts servers again at their old addresses, first killing any that
// still run. They catch up as soon as they hear from a leader. Faults other
// than [Cluster.Freeze] outlast a restart.
func (c *Cluster) Restart(addrs ...string) {
	c.apply(addrs, func(n *node) {
		c.stop(n)
		c.start(n)
	})
}

// Freeze stops servers as SIGSTOP does, until [Cluster.Heal]. Dials succeed and
// bytes are accepted, to be acted on after the thaw even if their sender has
// given up. A call forwarded to a frozen server hangs, and fails with EOF after
// 30 s. A dead server cannot be frozen.
func (c *Cluster) Freeze(addrs ...string) {
	c.apply(addrs, func(n *node) { n.frozen = n.process != nil })
}

// Partition drops everything between servers and their clients, until
// [Cluster.Heal]. The servers still reach each other. Bytes sent meanwhile
// arrive on healing, unless their sender has closed after SetLinger(0).
//
// In memory a dial hangs. Over TCP it succeeds, and then hears nothing.
func (c *Cluster) Partition(addrs ...string) {
	c.apply(addrs, func(n *node) { n.partitioned = true })
}

// Isolate cuts servers off from every other server, until [Cluster.Heal].
// Clients still reach them. They soon name no leader, and their stale reads see no further writes.
func (c *Cluster) Isolate(addrs ...string) {
	c.apply(addrs, func(n *node) { n.isolated = true })
}

// Lag makes servers answer stale reads from the state they have now, until
// [Cluster.Heal]. They go on naming the leader and forwarding to it.
func (c *Cluster) Lag(addrs ...string) {
	c.apply(addrs, func(n *node) { n.pin(n.view(true)) })
}

// Empty makes servers answer stale reads from empty tables while claiming to
// know the leader, as one that has just started does, until [Cluster.Heal].
func (c *Cluster) Empty(addrs ...string) {
	c.apply(addrs, func(n *node) { n.pin(&state{}) })
}

// DenyStale makes servers refuse stale reads and streams with "Permission
// denied", as a Nomad server that has just started does even to a valid token,
// until [Cluster.Heal].
func (c *Cluster) DenyStale(addrs ...string) {
	c.apply(addrs, func(n *node) { n.denies = true })
}

// FailCalls makes servers fail each new call with text, before its handler runs,
// until [Cluster.Heal]. They still answer pings and the built-in status methods, as a
// follower does that cannot forward to the leader, or one that is over its rate limit.
func (c *Cluster) FailCalls(text string, addrs ...string) {
	c.apply(addrs, func(n *node) { n.failure = errors.New(text) })
}

// HangCalls makes servers hold each new call until [Cluster.Heal], or until its
// caller gives it up. They still answer pings and the built-in status methods.
func (c *Cluster) HangCalls(addrs ...string) {
	c.apply(addrs, func(n *node) { n.hangs = true })
}

// Throttle limits each connection to servers to so many bytes a second each way,
// until [Cluster.Heal]. As with TCP, up to 1 MiB can be queued ahead of a new
// message. A rate of 0 or less lifts the limit.
func (c *Cluster) Throttle(bytesPerSecond int, addrs ...string) {
	c.apply(addrs, func(n *node) { n.bandwidth = max(bytesPerSecond, 0) })
}

// Heal undoes Freeze, Partition, Isolate, Lag, Empty, DenyStale, FailCalls,
// HangCalls and Throttle. A killed server needs [Cluster.Restart].
func (c *Cluster) Heal(addrs ...string) {
	c.apply(addrs, func(n *node) {
		n.frozen, n.partitioned, n.isolated, n.denies = false, false, false, false
		n.hangs, n.failure, n.bandwidth = false, nil, 0
		n.pin(nil)
	})
}

// Disconnect closes the connections that clients have to servers, which go on
// running.
func (c *Cluster) Disconnect(addrs ...string) {
	c.apply(addrs, (*node).disconnect)
}

// failure is an error that a method's next calls will get.
type failure struct {
	calls int
	err   error
}

// FailNext makes the next calls to m, on whichever servers, fail with text
// before their handler runs. It replaces an earlier FailNext for m, so 0 calls
// cancels one.
func (c *Cluster) FailNext(m Method, calls int, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures[m.Name()] = failure{calls, errors.New(text)}
}

// LoseReply makes the next write apply, and the server that received
// it close its connections instead of replying. Each call affects one write.
func (c *Cluster) LoseReply() {
	c.failNextCommit(func(receiver *node) error {
		receiver.disconnect()
		return io.EOF
	})
}

// FailAfterCommit makes the next write apply, and then fail with
// text, such as "leadership lost while committing log". Each call affects one write.
func (c *Cluster) FailAfterCommit(text string) {
	c.failNextCommit(func(*node) error { return errors.New(text) })
}

func (c *Cluster) failNextCommit(fail func(receiver *node) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.afterCommit = append(c.afterCommit, fail)
}
