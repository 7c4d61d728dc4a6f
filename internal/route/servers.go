package route

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	// MaxServers bounds the addresses taken from one name, or from a list of peers.
	MaxServers = 256
	// AvoidFor is how long a server that failed is tried last.
	AvoidFor = 30 * time.Second
)

// target is one address to dial.
type target struct {
	addr string
	// listed is the entry that it came from: itself, or a name that resolves to it.
	listed    Address
	preferred bool
}

func (t target) rank() int {
	if t.preferred {
		return 0
	}
	return 1
}

// serverList is all that the client knows of where servers are. It is safe for concurrent use.
type serverList struct {
	prefersFirst  bool
	resolves      bool // whether names are looked up, or dialled as they are
	usualTimeout  time.Duration
	longerTimeout Gap

	mu         sync.Mutex
	given      []Address
	discovered []Address
	resolved   map[Address][]string
	failedAt   map[string]time.Time
	timeouts   map[string]Gap // of the servers whose last dial timed out
}

func newServerList(config Config) *serverList {
	return &serverList{
		prefersFirst: config.PreferFirst, resolves: config.Resolve != nil, given: config.Servers,
		resolved: map[Address][]string{}, failedAt: map[string]time.Time{}, timeouts: map[string]Gap{},
		usualTimeout: config.DialTimeout, longerTimeout: Gap{First: 2 * config.DialTimeout, Longest: config.Timeout, ForgetAfter: AvoidFor},
	}
}

func (l *serverList) replace(given []Address) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	changed = !SameElements(l.given, given)
	l.given, l.discovered = given, nil
	maps.DeleteFunc(l.resolved, func(name Address, _ []string) bool { return !slices.Contains(given, name) })
	return changed
}

func (l *serverList) setDiscovered(peers []Address) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.discovered = peers
}

func (l *serverList) setResolved(name Address, addrs []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Contains(l.given, name) || slices.Contains(l.discovered, name) {
		l.resolved[name] = addrs
	}
}

func (l *serverList) markFailed(addr string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failedAt[addr] = time.Now()
}

// dialTimeout is twice the last one, if that ran out: the server may be overloaded (rule 17).
func (l *serverList) dialTimeout(addr string) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	longer := l.timeouts[addr]
	return max(l.usualTimeout, longer.Length(time.Now()))
}

func (l *serverList) noteDial(addr string, timedOut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	longer := cmp.Or(l.timeouts[addr], l.longerTimeout)
	if delete(l.timeouts, addr); timedOut {
		longer.Begin(time.Now())
		l.timeouts[addr], l.failedAt[addr] = longer, time.Now()
	}
}

func (l *serverList) anyTimedOut() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, longer := range l.timeouts {
		if longer.Length(time.Now()) > 0 {
			return true
		}
	}
	return false
}

// names are the entries that have to be looked up.
func (l *serverList) names() []Address {
	if !l.resolves {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Concat(l.given, l.discovered), func(a Address) bool { return !a.isName() })
}

func (l *serverList) targets() []target {
	l.mu.Lock()
	defer l.mu.Unlock()
	var targets []target
	for _, listed := range slices.Concat(l.given, l.discovered) {
		addrs, ok := l.resolved[listed]
		if !ok && (!l.resolves || !listed.isName()) {
			addrs = []string{listed.String()}
		}
		for _, addr := range addrs {
			if !slices.ContainsFunc(targets, func(t target) bool { return t.addr == addr }) {
				targets = append(targets, target{addr, listed, l.prefersFirst && listed == l.given[0]})
			}
		}
	}
	return targets
}

func (l *serverList) has(addr string) bool {
	return slices.ContainsFunc(l.targets(), func(t target) bool { return t.addr == addr })
}

func (l *serverList) isPreferred(addr string) bool {
	return slices.ContainsFunc(l.targets(), func(t target) bool { return t.preferred && t.addr == addr })
}

// mayHaveSeveral reports whether there may be another server to move to.
func (l *serverList) mayHaveSeveral() bool { return len(l.targets()) > 1 || len(l.names()) > 0 }

// inDialOrder is the targets at random, but the preferred first and those that failed lately last, the latest of all at the end.
func (l *serverList) inDialOrder() []target {
	targets := l.targets()
	rand.Shuffle(len(targets), func(i, j int) { targets[i], targets[j] = targets[j], targets[i] })
	slices.SortStableFunc(targets, func(a, b target) int { return a.rank() - b.rank() })
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.failedAt, func(_ string, at time.Time) bool { return time.Since(at) > AvoidFor })
	maps.DeleteFunc(l.timeouts, func(addr string, _ Gap) bool { return l.failedAt[addr].IsZero() })
	slices.SortStableFunc(targets, func(a, b target) int { return l.failedAt[a.addr].Compare(l.failedAt[b.addr]) })
	return targets
}

// SameElements reports whether two lists of servers, each without duplicates, differ only in order.
func SameElements[T comparable](a, b []T) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(x T) bool { return !slices.Contains(b, x) })
}
