package interop_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/localcluster"
)

const (
	pollWait = 12 * time.Second
	faultAt  = 6 * time.Second
	// downFor is how long a killed process stays down.
	downFor = 3 * time.Second
	// seenWithin is how soon a watcher must see a write, whatever has failed.
	seenWithin = 5 * time.Second
	// grace is the default of httpapi.Config.Grace.
	grace = 15 * time.Second
	// lateBy is how late a poll may be, if there is a leader at its deadline.
	lateBy = 250 * time.Millisecond
)

type fault struct {
	name     string
	product  localcluster.Product
	servers  int
	layout   layout
	freeze   bool // or else kill, and restart after downFor
	fullOnly bool
	// needsGossip says that no address works until the agent hears that its server has failed.
	needsGossip bool
}

var faults = []fault{
	{name: "Nomad server killed", product: localcluster.Nomad, servers: 3, layout: ownFollower, fullOnly: true},
	{name: "Nomad leader killed", product: localcluster.Nomad, servers: 3, layout: leaderBehindFollower},
	{name: "Nomad server frozen", product: localcluster.Nomad, servers: 3, layout: ownFollower, freeze: true},
	{name: "Nomad leader frozen", product: localcluster.Nomad, servers: 3, layout: leaderBehindFollower, freeze: true},
	{name: "Nomad own server leads and is frozen", product: localcluster.Nomad, servers: 3, layout: ownLeader, freeze: true, fullOnly: true},
	{name: "Consul agent restarted", product: localcluster.Consul, servers: 1, layout: onlyAgent},
	{name: "Consul agent frozen", product: localcluster.Consul, servers: 1, layout: firstOfTwoAgents, freeze: true},
	{name: "Consul leader killed behind an agent", product: localcluster.Consul, servers: 3, layout: leaderBehindAgent, fullOnly: true},
	{name: "Consul leader frozen behind an agent", product: localcluster.Consul, servers: 3, layout: leaderBehindAgent, freeze: true},
	{name: "Consul server frozen behind one of two agents", product: localcluster.Consul, servers: 3, layout: followerOfFirstAgent, freeze: true, fullOnly: true},
	{name: "Consul server frozen behind the only agent", product: localcluster.Consul, servers: 3, layout: followerOfOnlyAgent, freeze: true, needsGossip: true, fullOnly: true},
	{name: "Consul leader frozen behind a follower", product: localcluster.Consul, servers: 3, layout: leaderBehindFollower, freeze: true, fullOnly: true},
}

// Each client has an idle poll and a watcher. Half way through the poll a process fails, and a value is written at once.
func TestPollsOutlastFaults(t *testing.T) {
	ca := setTLSVariables(t)
	for _, f := range faults {
		config := localcluster.Config{Product: f.product, Servers: f.servers}
		if *full {
			t.Run(f.name+", open", func(t *testing.T) { f.run(t, config) })
		}
		if *full || !f.fullOnly {
			t.Run(f.name+", with ACLs and TLS", func(t *testing.T) { f.run(t, secured(config, ca)) })
		}
	}
}

func (f fault) run(t *testing.T, config localcluster.Config) {
	t.Parallel()
	c := startCluster(t, config)
	given, victim := f.layout(t, c)
	c.write(t, "old")
	control := c.store(t, given[0].URL, plain)
	client := c.store(t, given[0].URL, c.httpapi(t, httpapi.Config{Servers: urls(given...)}))
	index, p := idleIndex(t, client), newPollers(t)

	start := time.Now()
	poll, controlPoll := p.idle(client, index, pollWait), p.idle(control, index, pollWait)
	watcher, controlWatcher := p.watch(client), p.watch(control)
	time.Sleep(faultAt)
	if f.freeze {
		require.NoError(t, victim.Freeze())
	} else {
		victim.Kill()
		defer time.AfterFunc(downFor, func() { assert.NoError(t, victim.Restart()) }).Stop()
	}
	written := c.write(t, "new")
	seenBound := seenWithin
	if f.needsGossip {
		seenBound = 20 * time.Second
	}
	limit := written.Add(within(seenBound) + pollWait - faultAt)
	if *full {
		limit = start.Add(32 * time.Second)
	}
	p.finish(limit)

	t.Logf("written at %s; plain: poll %s, write seen after %s, %d errors; httpapi: poll %s, write seen after %s, %d errors",
		seconds(written.Sub(start)),
		seconds(controlPoll.after(start)), seconds(controlWatcher.after(written)), len(controlPoll.errors)+len(controlWatcher.errors),
		seconds(poll.after(start)), seconds(watcher.after(written)), len(poll.errors)+len(watcher.errors))
	assert.Empty(t, watcher.errors)
	assert.LessOrEqual(t, watcher.after(written), within(seenBound))
	assert.Greater(t, controlPoll.after(start), pollWait+within(lateBy), "the fault did not delay the control")

	// No poll can be answered during an election, nor before gossip has done its work.
	answerable := written.Add(2 * time.Second)
	if f.needsGossip {
		answerable = watcher.ended
	}
	if outage := answerable.Sub(start) - pollWait; outage < grace-time.Second {
		assertPunctual(t, poll, start.Add(pollWait), lateBy+max(outage, 0))
	} else {
		t.Logf("the outage lasted until %s past the deadline, so the poll may fail", seconds(outage))
	}
}
