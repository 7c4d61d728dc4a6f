package client

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// shunTime is how long a server that failed is tried last.
const shunTime = 30 * time.Second

// target is one address to dial.
type target struct {
	addr string
	// listed is the entry that it came from: itself, or a name that resolves to it.
	listed address
}

// serverList is all that the client knows of where servers are. The pool's mutex guards it.
type serverList struct {
	resolves   bool // whether names are looked up, or dialled as they are
	given      []address
	discovered []address
	resolved   map[address][]string
	failedAt   map[string]time.Time
}

func newServerList(given []address, resolves bool) serverList {
	return serverList{resolves: resolves, given: given, resolved: map[address][]string{}, failedAt: map[string]time.Time{}}
}

func (l *serverList) replace(given []address) {
	l.given, l.discovered = given, nil
	maps.DeleteFunc(l.resolved, func(name address, _ []string) bool { return !slices.Contains(given, name) })
}

// names are the entries that have to be looked up.
func (l *serverList) names() []address {
	if !l.resolves {
		return nil
	}
	return slices.DeleteFunc(slices.Concat(l.given, l.discovered), func(a address) bool { return !a.isName() })
}

func (l *serverList) targets() []target {
	var targets []target
	for _, listed := range slices.Concat(l.given, l.discovered) {
		addrs, ok := l.resolved[listed]
		if !ok && (!l.resolves || !listed.isName()) {
			addrs = []string{listed.String()}
		}
		for _, addr := range addrs {
			if !slices.ContainsFunc(targets, func(t target) bool { return t.addr == addr }) {
				targets = append(targets, target{addr, listed})
			}
		}
	}
	return targets
}

func (l *serverList) has(addr string) bool {
	return slices.ContainsFunc(l.targets(), func(t target) bool { return t.addr == addr })
}

// inDialOrder is the targets at random, but those that failed lately last, the latest of all at the end.
func (l *serverList) inDialOrder() []target {
	maps.DeleteFunc(l.failedAt, func(_ string, at time.Time) bool { return time.Since(at) > shunTime })
	targets := l.targets()
	rand.Shuffle(len(targets), func(i, j int) { targets[i], targets[j] = targets[j], targets[i] })
	slices.SortStableFunc(targets, func(a, b target) int { return l.failedAt[a.addr].Compare(l.failedAt[b.addr]) })
	return targets
}

func (l *serverList) shun(addr string) { l.failedAt[addr] = time.Now() }

func sameElements[T comparable](a, b []T) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(x T) bool { return !slices.Contains(b, x) })
}
