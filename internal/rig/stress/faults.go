package stress

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/rpc"
)

const (
	longestDowntime = time.Second
	// freezeFor outlasts KeepAlive, so that clients must notice and move.
	freezeFor = keepAlive + time.Second
	// sickFor outlasts silenceLimit plus the default tolerance, so that polls are late unless their client moves.
	sickFor = 9 * time.Second
	// failoverHold is how long a leader stays frozen after its successor's first
	// write. A poll that has not returned by then has missed the write.
	failoverHold = 5 * time.Second
)

// injectFaults breaks one server at a time, and the next only once the last has rejoined.
func (r *run) injectFaults(ctx context.Context, rng *rand.Rand) error {
	done := map[faultKind]int{}
	for turn, due := 0, r.killEvery; sleep(ctx, due-r.now()); turn++ {
		due = r.now() + r.killEvery
		if err := r.cluster.settle(ctx); err != nil { // or a kill could hide a crash
			return err
		}
		leader, err := r.cluster.leader(ctx)
		if err != nil {
			return err
		}

		f := fault{kind: r.faults[turn%len(r.faults)], server: leader}
		done[f.kind]++
		if f.leader = leader != "" && takesLeader(f.kind, done[f.kind]); !f.leader {
			f.server = r.pickVictim(leader, rng)
		}
		inject := r.killAndRestart
		switch f.kind {
		case freeze:
			inject = r.freezeAndThaw
		case sick:
			inject, f.symptom = r.sickenAndCure, []symptom{fails, hangs}[done[sick]%2]
		}
		if err := inject(ctx, f); err != nil {
			return err
		}
		if err := r.cluster.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// takesLeader picks every third kill, and every other freeze from the first.
func takesLeader(kind faultKind, nth int) bool {
	if kind == freeze {
		return nth%2 == 1
	}
	return nth%3 == 0
}

// pickVictim prefers servers that are in use: clients do not soon return to one that failed.
func (r *run) pickVictim(spared string, rng *rand.Rand) string {
	r.mu.Lock()
	inUse := slices.Compact(slices.Sorted(maps.Values(r.serverOf)))
	r.mu.Unlock()

	isSpared := func(addr string) bool { return addr == spared }
	candidates := slices.DeleteFunc(inUse, isSpared)
	if len(candidates) == 0 {
		candidates = slices.DeleteFunc(r.cluster.addrs(), isSpared)
	}
	return candidates[rng.IntN(len(candidates))]
}

// begin records a fault before it strikes, so that the hooks know of it. The func it returns ends its span.
func (r *run) begin(f fault) (end func()) {
	f.span = span{r.now(), math.MaxInt64}
	r.record(func(h *history) { h.faults = append(h.faults, f) })
	return func() { r.record(func(h *history) { h.faults[len(h.faults)-1].to = r.now() }) }
}

func (r *run) logFault(message string, f fault) {
	if f.leader {
		message += " the leader"
	}
	r.log.Info(message, "server", f.server)
}

func (r *run) killAndRestart(ctx context.Context, f fault) error {
	victim := r.cluster.process(f.server)
	end := r.begin(f)
	victim.Kill()
	end()
	r.logFault("killed", f)
	if !sleep(ctx, min(longestDowntime, r.killEvery/2)) {
		return ctx.Err()
	}
	return victim.Restart()
}

func (r *run) freezeAndThaw(ctx context.Context, f fault) error {
	victim := r.cluster.process(f.server)
	defer r.begin(f)()
	if err := victim.Freeze(); err != nil {
		return err
	}
	r.logFault("froze", f)
	hold := freezeFor
	if f.leader {
		if err := r.writeToSuccessor(ctx); err != nil {
			return err
		}
		hold = failoverHold
	}
	if !sleep(ctx, hold) {
		return ctx.Err()
	}
	r.log.Info("thawing", "server", f.server)
	return victim.Thaw()
}

func (r *run) sickenAndCure(ctx context.Context, f fault) error {
	victim, ok := r.cluster.process(f.server).(*ownServer)
	if !ok {
		return errSickNomad
	}
	defer r.begin(f)()
	if err := victim.setSymptom(f.symptom); err != nil {
		return err
	}
	r.logFault("a server is sick, and "+string(f.symptom)+" calls", f)
	if !sleep(ctx, sickFor) {
		return ctx.Err()
	}
	r.log.Info("curing", "server", f.server)
	return victim.setSymptom(healthy)
}

// writeToSuccessor writes straight to the new leader as soon as there is one,
// which leaves the pollers the least time to notice that the old one is frozen.
func (r *run) writeToSuccessor(ctx context.Context) error {
	successor, err := r.cluster.leader(ctx)
	if err != nil {
		return err
	}
	c, err := r.newCaller("failover-writer", []string{successor}, client.Hooks{})
	if err != nil {
		return err
	}
	defer c.close()
	if r.put(ctx, c, write{failover: true}) == rpc.Applied {
		r.log.Info("a new leader committed a write", "server", successor)
	}
	return nil
}
