package dialect

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/punctual/punctual/rpc"
)

func TestDescribe(t *testing.T) {
	const poll, read, write = rpc.KindQuery, rpc.KindRead, rpc.KindWrite
	for line, want := range map[string]Request{
		"GET /v1/jobs":                         {poll, 0, "/v1/jobs", "", &nomad},
		"PUT /v1/jobs":                         {write, 0, "/v1/jobs", "", &nomad},
		"GET /v1/job/a/b/allocations":          {poll, Reread, "/v1/job/*/allocations", "a/b", &nomad},
		"GET /v1/job/allocations":              {poll, 0, "/v1/job", "allocations", &nomad},
		"GET /v1/node/pool/drain":              {poll, 0, "/v1/node/pool", "drain", &nomad},
		"POST /v1/jobs/statuses":               {poll, 0, "/v1/jobs/statuses", "", &nomad},
		"PUT /v1/search":                       {read, 0, "/v1/search", "", &nomad},
		"POST /v1/jobs/parse":                  {read, 0, "/v1/jobs/parse", "", &nomad},
		"PUT /v1/validate/job":                 {read, 0, "/v1/validate/job", "", &nomad},
		"DELETE /v1/validate/job":              {write, 0, "/v1/validate/job", "", &nomad},
		"GET /v1/client/gc":                    {write, OneAgent, "/v1/client/gc", "", &nomad},
		"GET /v1/client/allocation/id/gc":      {write, OneAgent, "/v1/client/allocation/*/gc", "id", &nomad},
		"GET /v1/event/stream":                 {read, Stream | Resumable, "/v1/event/stream", "", &nomad},
		"PUT /v1/var/a?lock-renew":             {write, Renewal, "/v1/var", "a", &nomad},
		"PUT /v1/var/a?lock-acquire":           {write, 0, "/v1/var", "a", &nomad},
		"GET /v1/var/a?lock-renew":             {poll, 0, "/v1/var", "a", &nomad},
		"PUT /v1/kv/a?lock-renew":              {write, LockState | Key, "/v1/kv", "a", &consul},
		"HEAD /v1/kv/":                         {poll, LockState | Key, "/v1/kv", "", &consul},
		"GET /v1/kv/a/v1/agent/monitor":        {poll, LockState | Key, "/v1/kv", "a/v1/agent/monitor", &consul},
		"PUT /v1/session/renew/id":             {write, Renewal | EndsSession, "/v1/session/renew", "id", &consul},
		"POST /v1/discovery-chain/web":         {poll, 0, "/v1/discovery-chain", "web", &consul},
		"GET /v1/query/q/execute":              {read, 0, "/v1/query/*/execute", "q", &consul},
		"GET /v1/query/q/explain":              {read, 0, "/v1/query/*/explain", "q", &consul},
		"GET /v1/agent/service/web":            {poll, OneAgent | ContentHash, "/v1/agent/service", "web", &consul},
		"GET /v1/health/state/any?near=_agent": {poll, OneAgent | Discovery, "/v1/health/state", "any", &consul},
		"GET /v1/acl/token/made-up":            {poll, 0, "/v1/acl/token", "made-up", nil},

		"GET /v1/made-up":                   {read, OneAgent | Stream, "/", "", nil},
		"GET /v1/jobs/made-up?index=1":      {read, OneAgent | Stream, "/", "", nil},
		"GET /v1/made-up?index=1&wait=1m":   {poll, OneAgent, "/", "", nil},
		"POST /v1/made-up?index=1&wait=1m":  {write, OneAgent | Stream, "/", "", nil},
		"GET /made-up/v1/kv/a?index=1&wait": {poll, OneAgent, "/", "", nil},
	} {
		method, target, _ := strings.Cut(line, " ")
		path, query, _ := strings.Cut(target, "?")
		params, _ := url.ParseQuery(query)

		got := Describe(method, path, params, "")

		got.Traits &^= blocks | getWrites | putReads | lockable
		assert.Equal(t, want, got, line)
	}
}

func TestOnlyAWebsocketIsAnUpgrade(t *testing.T) {
	for upgrade, want := range map[string]rpc.Kind{"h2c": rpc.KindQuery, "websocket": rpc.KindWrite, "h2c, WebSocket": rpc.KindWrite} {
		got := Describe("GET", "/v1/jobs", nil, upgrade)
		assert.Equal(t, want, got.Kind, upgrade)
		assert.Equal(t, want == rpc.KindWrite, got.Has(Stream), upgrade)
	}
}

func TestEveryRowIsFoundByItsOwnPathAndByNoOtherRows(t *testing.T) {
	seen := map[string]bool{}
	for _, row := range slices.Concat(sharedPaths, nomadPaths, consulPaths) {
		assert.False(t, seen[row.pattern], "%s has two rows", row.pattern)
		seen[row.pattern] = true
		assert.LessOrEqual(t, strings.Count(row.pattern, "*"), 1, row.pattern)

		got := Describe("GET", strings.Replace(row.pattern, "*", "made-up/id", 1), nil, "")

		assert.Equal(t, strings.TrimSuffix(row.pattern, "/*"), got.Name)
		assert.Equal(t, row.traits, got.Traits, row.pattern)
		if strings.HasPrefix(row.pattern, "/v1/agent/") || strings.HasPrefix(row.pattern, "/v1/client/") {
			assert.True(t, got.Has(OneAgent), row.pattern)
		}
	}
}

func TestSplitPrefix(t *testing.T) {
	for _, want := range [][2]string{
		{"", "/v1/kv/a/v1/jobs"},
		{"/consul", "/v1/kv/a/v1/jobs"},
		{"/api/v1/proxy/namespaces/blue/services/registry:http", "/v1/agent/monitor"},
		{"/api/v1/namespaces/blue/services/registry:http/proxy", "/v1/kv/v1/kv/a"},
		{"/v1", "/v1/jobs"},
		{"/consul", "/debug/pprof/heap"},
		{"/consul", "/v1/made-up/v1/made-up"},
		{"", "/ui/jobs"},
		{"", "/"},
	} {
		prefix, api := SplitPrefix(want[0] + want[1])
		assert.Equal(t, want, [2]string{prefix, api})
	}
}

func TestTheErrorsOfAnAgentsHTTPLayer(t *testing.T) {
	for text, want := range map[string]Meaning{
		"no servers":                          {Class: rpc.ErrUnavailable, Refused: true},
		"Server error authenticating request": {Class: rpc.ErrUnavailable, Refused: true},
		"rpc error: code = Unavailable desc = transport is closing":                {Class: rpc.ErrUnavailable},
		"rpc error: code = Canceled desc = grpc: the client connection is closing": {Class: rpc.ErrUnavailable},
		"rpc error: code = InvalidArgument desc = no servers":                      {},
		"no servers match the constraint":                                          {},
	} {
		assert.Equal(t, want, ClassifyEither(text), text)
		for _, spec := range Both() {
			assert.Zero(t, spec.Classify(text), "over RPC, %q is a handler's own", text)
		}
	}
}

func BenchmarkDescribe(b *testing.B) {
	for b.Loop() {
		_, path := SplitPrefix("/v1/job/web")
		Describe("GET", path, nil, "")
	}
}
