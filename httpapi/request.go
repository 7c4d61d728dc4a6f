package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

var (
	// localPaths belong to the agent that is asked, so another's answer would be wrong.
	localPaths = regexp.MustCompile(`^/v1/(agent/|client/|metrics$|event/list$|session/create$)`)
	// streamPaths have a reply that may be endless or huge.
	streamPaths = regexp.MustCompile(`^(/debug/pprof/|/v1/(event/stream$|snapshot$|operator/snapshot$|` +
		`agent/(monitor|metrics/stream|pprof/)|client/fs/(logs|stream|cat|readat)/|client/allocation/[^/]+/snapshot$))`)
	// healthPaths answer with 429, 500 or 503 to say that something is unhealthy.
	healthPaths = regexp.MustCompile(`^/v1/(agent/health|operator/autopilot/health$)`)
	// rereadPaths are those of dialect.Spec.RereadAfterWait.
	rereadPaths = regexp.MustCompile(`^/v1/(job/.+/(allocations|deployment|versions)|evaluation/[^/]+/allocations)$`)
	// namedPaths is the start of a path that holds no key, ID or token.
	namedPaths = regexp.MustCompile(`^/v1/((acl|agent|catalog|client|connect|coordinate|event|health|operator|session|status|system)/)?[a-z-]{1,32}(/|$)`)
)

// eventStreamPath is the stream that its caller can resume on another server.
const eventStreamPath = "/v1/event/stream"

// hashIndexPath has a hash for its index, so a lower one means nothing.
const hashIndexPath = "/v1/event/list"

// request is what the transport makes of the caller's request.
type request struct {
	engine.Request
	original *http.Request
	path     string // escaped, without the endpoint's prefix
	params   url.Values

	local    bool // only the host that it names may answer
	stream   bool // its reply is passed through as it comes
	failFast bool // its caller may hold a lock, and must hear of an outage
}

func describe(req *http.Request, path string) *request {
	r := &request{original: req, path: path}
	if req.URL.RawQuery != "" {
		r.params, _ = url.ParseQuery(req.URL.RawQuery) // the server will say what is wrong with the rest
	}
	params := r.params
	verb := cmp.Or(req.Method, http.MethodGet)
	r.Method = verb + " " + cmp.Or(strings.TrimSuffix(namedPaths.FindString(path), "/"), "/")
	r.local = localPaths.MatchString(path) || !strings.HasPrefix(path, "/v1/") || params.Get("near") == "_agent"
	r.stream = streamPaths.MatchString(path) || req.Header.Get("Upgrade") != "" || req.Header.Get("Accept") == "text/event-stream"
	r.MayBeQuiet = r.stream || params.Has("hash")
	switch {
	case verb != http.MethodGet && verb != http.MethodHead, req.Header.Get("Upgrade") != "": // a websocket may start a command
		r.Kind = rpc.KindWrite
	case r.stream:
		r.Kind = rpc.KindRead
	default:
		r.Kind, r.failFast = rpc.KindQuery, params.Has("consistent")
		r.Stale = params.Has("stale") && params.Get("stale") != "false" || params.Has("cached") || params.Has("max_stale")
		if verb == http.MethodGet && params.Has("index") {
			r.describeWait()
		}
	}
	return r
}

// describeWait makes the request a poll, if it has an index. One that cannot be read is left to the server.
func (r *request) describeWait() {
	index, err := strconv.ParseUint(r.params.Get("index"), 10, 64)
	if err != nil {
		return
	}
	var wait time.Duration
	if text := r.params.Get("wait"); text != "" {
		if wait, err = time.ParseDuration(text); err != nil {
			return
		}
	}
	// A wait of 0 or less blocks too, for the server's default.
	r.Index, r.Wait = index, query.Options{MinQueryIndex: index, MaxQueryTime: max(wait, 0)}.TimeToBlock()
	r.Reread = rereadPaths.MatchString(r.path)
}

// query returns the query of one attempt. Parameters that it has no need to change stay as they were written.
func (r *request) query(wait time.Duration, stale bool) string {
	var drop []string
	if r.Wait > 0 {
		if drop = append(drop, "wait"); wait == 0 {
			drop = append(drop, "index")
		}
	}
	if r.Stale && !stale {
		drop = append(drop, "stale", "cached", "max_stale")
	}
	if drop == nil {
		return r.original.URL.RawQuery
	}
	params := slices.DeleteFunc(strings.Split(r.original.URL.RawQuery, "&"), func(param string) bool {
		name, _, _ := strings.Cut(param, "=")
		name, _ = url.QueryUnescape(name)
		return slices.Contains(drop, name)
	})
	if wait%time.Millisecond != 0 {
		params = append(params, fmt.Sprintf("wait=%dns", wait.Nanoseconds()))
	} else if wait > 0 {
		params = append(params, fmt.Sprintf("wait=%dms", wait.Milliseconds()))
	}
	return strings.Join(params, "&")
}

func (r *request) region() string { return cmp.Or(r.params.Get("region"), r.params.Get("dc")) }

// tokens are the secrets that a server's error might quote.
func (r *request) tokens() []string {
	header := r.original.Header
	_, credentials, _ := strings.Cut(header.Get("Authorization"), " ")
	return slices.Concat(header.Values("X-Nomad-Token"), header.Values("X-Consul-Token"), r.params["token"], []string{credentials})
}

// checkHeader refuses what net/http would, but before any server is asked, and without quoting the value.
func (r *request) checkHeader() error {
	for name, values := range r.original.Header {
		if name == "" || strings.ContainsFunc(name, func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c) }) {
			return fmt.Errorf("%q is not the name of a header", name)
		}
		for _, value := range values {
			if strings.ContainsFunc(value, func(c rune) bool { return c < ' ' && c != '\t' || c == 0x7f }) {
				return fmt.Errorf("the header %s has a line break or another control character", name)
			}
		}
	}
	return nil
}
