package dialect

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/punctual/punctual/rpc"
)

// Traits are facts about an HTTP request.
type Traits uint32

// The traits of a [Request]. Those that are not exported appear only in the table of paths.
const (
	OneAgent     Traits = 1 << iota // another agent's answer would be wrong
	Stream                          // the reply may be endless or huge
	Resumable                       // its caller can resume the stream on another server
	HealthStatus                    // 429, 500 and 503 say that something is unhealthy
	Reread                          // see [Spec.RereadAfterWait]
	HashIndex                       // the index is a hash, so a lower one means nothing
	ContentHash                     // it blocks on ?hash, and has X-Consul-ContentHash for an index
	Discovery                       // under discovery_max_stale it is stale, unless it names another mode
	LockState                       // the holder of a lock may learn from it that the lock is lost
	Renewal                         // it extends a session or a Nomad lock
	Key                             // its argument is a key of Consul's KV store
	EndsSession                     // its argument is a session, whose locks it frees, or finds freed
	Transaction                     // its body lists operations on keys

	blocks    // a read can wait for a change
	getWrites // even a GET is a write
	putReads  // a PUT or a POST is a read
	lockable  // with ?lock-renew, a write is a renewal
)

// Has reports whether t includes the trait.
func (t Traits) Has(trait Traits) bool { return t&trait != 0 }

// Request is what an HTTP request is to Nomad or Consul.
type Request struct {
	// Kind is KindQuery for a read that can block, KindRead for one that cannot, or else KindWrite.
	Kind rpc.Kind
	Traits
	// Name is the path without any key, ID or token, such as /v1/kv or /v1/job/*/summary. An unknown path's is "/".
	Name string
	// Argument is the part of the path that Name leaves out.
	Argument string
	// Product is nil if both have the path, or neither.
	Product *Spec
}

// Describe looks a request up in the table of paths. The path is unescaped, and has no gateway's prefix.
// upgrade is the Upgrade header.
//
// A request with an unknown path may be one agent's, and its reply may be endless, so it is taken for both.
func Describe(method, path string, params url.Values, upgrade string) Request {
	r := Request{Name: "/", Traits: OneAgent | Stream}
	isGet := method == "GET" || method == "HEAD"
	if p := findPath(path); p != nil {
		r = Request{Name: p.name, Traits: p.traits, Product: p.product, Argument: path[len(p.start) : len(path)-len(p.end)]}
	} else if isGet && params.Has("index") && params.Has("wait") { // only a poll has both
		r.Traits = OneAgent | blocks
	}
	if params.Get("near") == "_agent" {
		r.Traits |= OneAgent
	}

	switch reads := isGet && !r.Has(getWrites) || r.Has(putReads) && (method == "PUT" || method == "POST"); {
	case IsWebsocket(upgrade): // it may start a command
		r.Kind, r.Traits = rpc.KindWrite, r.Traits|Stream
	case !reads:
		if r.Kind = rpc.KindWrite; r.Has(lockable) && params.Has("lock-renew") {
			r.Traits |= Renewal
		}
	case r.Has(blocks):
		r.Kind = rpc.KindQuery
	default:
		r.Kind = rpc.KindRead
	}
	return r
}

// IsWebsocket reads an Upgrade header. Both products ignore any other protocol,
// such as the h2c that some clients offer with every request.
func IsWebsocket(upgrade string) bool { return strings.Contains(strings.ToLower(upgrade), "websocket") }

// IsKnownPath reports whether the table has a row for path.
func IsKnownPath(path string) bool { return findPath(path) != nil }

// SplitPrefix divides a path into a gateway's prefix and the API's own path. The prefix can hold /v1/, and so can
// a key, so the API's is the longest that is in the table. Failing that, it begins at the first /v1/, or else is the whole.
func SplitPrefix(path string) (prefix, api string) {
	for at := range len(path) {
		if path[at] == '/' && IsKnownPath(path[at:]) {
			return path[:at], path[at:]
		}
	}
	at := max(strings.Index(path, "/v1/"), 0)
	return path[:at], path[at:]
}

// knownPath is a row of the table, ready for matching.
type knownPath struct {
	start, end  string // what comes before and after the *
	hasArgument bool
	name        string
	traits      Traits
	product     *Spec
}

// knownPaths groups the rows by their first two segments. In each group, the row that spells out the most comes first.
var knownPaths = sync.OnceValue(func() map[string][]knownPath {
	groups := map[string][]knownPath{}
	add := func(product *Spec, rows []pathRow) {
		for _, row := range rows {
			p := knownPath{name: strings.TrimSuffix(row.pattern, "/*"), traits: row.traits, product: product}
			p.start, p.end, p.hasArgument = strings.Cut(row.pattern, "*")
			groups[groupOf(p.start)] = append(groups[groupOf(p.start)], p)
		}
	}
	add(nil, sharedPaths)
	add(&nomad, nomadPaths)
	add(&consul, consulPaths)
	for _, group := range groups {
		slices.SortFunc(group, func(a, b knownPath) int { return cmp.Or(len(b.start)-len(a.start), len(b.end)-len(a.end)) })
	}
	return groups
})

// groupOf is /v1/job for /v1/job/web/summary.
func groupOf(path string) string {
	for at, slashes := 0, 0; at < len(path); at++ {
		if path[at] == '/' {
			if slashes++; slashes == 3 {
				return path[:at]
			}
		}
	}
	return path
}

func findPath(path string) *knownPath {
	group := knownPaths()[groupOf(path)]
	for i := range group {
		p := &group[i]
		if rest, ok := strings.CutPrefix(path, p.start); ok && (rest == "" || p.hasArgument) && strings.HasSuffix(rest, p.end) {
			return p
		}
	}
	return nil
}

// AsksToBlock reports whether a request's query names a version to wait beyond.
func AsksToBlock(params url.Values) bool {
	return strings.TrimLeft(params.Get("index"), "0") != "" || params.Get("hash") != ""
}
