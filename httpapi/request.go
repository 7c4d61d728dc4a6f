package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// hashAsIndex is the index of a poll that blocks on a hash of its contents. It is not 1, which stands for an empty state.
const hashAsIndex = 2

// renewalBudget is short, since the holder of a lock must hear of a failure well within its TTL (rule 20).
const renewalBudget = 2 * time.Second

// request is what the transport makes of the caller's request.
type request struct {
	engine.Request
	original *http.Request
	path     string // escaped, without the endpoint's prefix
	params   url.Values
	api      dialect.Request // what the table of paths says of it

	local    bool // only the host that it names may answer
	stream   bool // its reply is passed through as it comes
	upgrades bool // to a websocket
	renewal  bool // of a session or a Nomad lock
	cached   bool // the agent's cache may answer, and the leader is never asked instead
	hasToken bool // without one, a Consul agent uses its own

	reads       []keys       // the KV keys whose state it asks for
	lockChanges []lockChange // what it does to locks, if it is applied
}

func describe(req *http.Request, path string) *request {
	r := &request{original: req, path: path}
	if req.URL.RawQuery != "" {
		r.params, _ = url.ParseQuery(req.URL.RawQuery) // the server will say what is wrong with the rest
	}
	verb, upgrade := cmp.Or(req.Method, http.MethodGet), req.Header.Get("Upgrade")
	if r.upgrades = dialect.IsWebsocket(upgrade); upgrade != "" && !r.upgrades {
		r.original = withoutUpgrade(req)
	}
	unescaped, _ := url.PathUnescape(path) // it came from EscapedPath
	r.api = dialect.Describe(verb, unescaped, r.params, upgrade)
	r.Method, r.Kind = verb+" "+r.api.Name, r.api.Kind
	r.local, r.renewal = r.api.Has(dialect.OneAgent), r.api.Has(dialect.Renewal)
	r.stream = r.api.Has(dialect.Stream) || req.Header.Get("Accept") == "text/event-stream"
	r.hasToken = r.carriesToken()
	r.describeKeys(verb)
	if r.renewal {
		r.Budget = renewalBudget
	}

	if r.stream && r.Kind == rpc.KindQuery {
		r.Kind = rpc.KindRead
	}
	if r.MayBeQuiet = r.stream; r.stream || r.Kind == rpc.KindWrite {
		return r
	}
	r.describeConsistency()
	if r.Kind == rpc.KindQuery && verb != http.MethodHead {
		r.describeWait()
	}
	// Another version of the server may block where the table says that it does not.
	r.MayBeQuiet = r.Wait == 0 && dialect.AsksToBlock(r.params)
	return r
}

// withoutUpgrade withdraws an offer of another protocol, which a gateway might accept.
func withoutUpgrade(req *http.Request) *http.Request {
	req = req.Clone(req.Context())
	for _, name := range []string{"Connection", "Upgrade", "Http2-Settings"} {
		req.Header.Del(name)
	}
	return req
}

// describeConsistency sets Stale if a server other than the leader may answer, and the leader may be asked to confirm that.
func (r *request) describeConsistency() {
	params := r.params
	r.Holder = params.Has("consistent") && r.api.Has(dialect.LockState)
	if r.api.Product.IsNomad() {
		stale, err := strconv.ParseBool(params.Get("stale"))
		r.Stale = params.Has("stale") && (stale || err != nil)
		return
	}
	r.cached = params.Has("cached")
	mayDefaultToStale := r.api.Has(dialect.Discovery) && !params.Has("consistent") && !params.Has("leader")
	r.Stale = !r.cached && (r.asksForStale() || mayDefaultToStale)
}

// asksForStale reads the parameters as Consul does, for which even stale=false is stale.
func (r *request) asksForStale() bool { return r.params.Has("stale") || r.params.Has("max_stale") }

// describeWait makes the request a poll, if it has an index. One that cannot be read is left to the server.
func (r *request) describeWait() {
	var index uint64
	var wait time.Duration
	var err error
	switch byHash := r.api.Has(dialect.ContentHash); {
	case byHash && r.params.Get("hash") != "":
		index = hashAsIndex
	case !byHash && r.params.Has("index"):
		index, err = strconv.ParseUint(r.params.Get("index"), 10, 64)
	default:
		return
	}
	if text := r.params.Get("wait"); text != "" && err == nil {
		wait, err = time.ParseDuration(text)
	}
	if err != nil {
		return
	}
	// A wait of 0 or less blocks too, for the server's default.
	r.Index, r.Wait = index, query.Options{MinQueryIndex: index, MaxQueryTime: max(wait, 0)}.TimeToBlock()
	r.OwnWait, r.Reread = r.Wait > 0 && wait <= 0, r.api.Has(dialect.Reread)
}

// query returns the query of one attempt. Parameters that it has no need to change stay as they were written.
func (r *request) query(wait time.Duration, ownWait, stale bool) string {
	var drop, add []string
	if ownWait {
		wait = 0
	} else if r.Wait > 0 {
		if drop = append(drop, "wait"); wait == 0 && r.api.Has(dialect.ContentHash) {
			drop = append(drop, "hash")
		} else if wait == 0 {
			drop = append(drop, "index")
		}
	}
	if r.Stale && !stale {
		if drop = append(drop, "stale", "max_stale"); r.api.Has(dialect.Discovery) {
			add = append(add, "leader")
		}
	}
	if drop == nil {
		return r.original.URL.RawQuery
	}
	if wait%time.Millisecond != 0 {
		add = append(add, fmt.Sprintf("wait=%dns", wait.Nanoseconds()))
	} else if wait > 0 {
		add = append(add, fmt.Sprintf("wait=%dms", wait.Milliseconds()))
	}
	return strings.Join(append(r.queryWithout(drop...), add...), "&")
}

// queryWithout returns the other parameters as they were written.
func (r *request) queryWithout(names ...string) []string {
	return slices.DeleteFunc(strings.Split(r.original.URL.RawQuery, "&"), func(param string) bool {
		name, _, _ := strings.Cut(param, "=")
		name, _ = url.QueryUnescape(name)
		return param == "" || slices.Contains(names, name)
	})
}

func (r *request) region() string { return cmp.Or(r.params.Get("region"), r.params.Get("dc")) }
