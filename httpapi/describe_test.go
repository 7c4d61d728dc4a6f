package httpapi

import (
	"io"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// described takes a method, a target and perhaps a body, separated by spaces.
func described(t *testing.T, line string, header ...string) *request {
	parts := strings.SplitN(line+" ", " ", 3)
	req := httptest.NewRequest(parts[0], parts[1], strings.NewReader(parts[2]))
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	body, err := readBody(req)
	require.NoError(t, err)
	r := describe(req, req.URL.EscapedPath())
	r.describeTransaction(body)

	require.NoError(t, body.attach(req))
	sent, err := io.ReadAll(req.Body)
	require.NoError(t, err)
	require.Equal(t, parts[2], string(sent), "the body can still be sent")
	return r
}

func TestWhatARequestSaysOfItself(t *testing.T) {
	for line, want := range map[string]string{
		"GET /v1/kv/a?index=5":                    "ownWait",
		"GET /v1/kv/a?index=5&wait=0s":            "ownWait",
		"GET /v1/agent/service/web?hash=abc":      "ownWait",
		"GET /v1/kv/a?index=5&wait=1s":            "",
		"GET /v1/kv/a?index=0":                    "",
		"GET /v1/query/q/execute?index=5":         "",
		"GET /v1/kv/a?consistent":                 "holder",
		"GET /v1/session/info/id?consistent":      "holder",
		"GET /v1/health/service/web?consistent":   "",
		"PUT /v1/kv/a?consistent&stale":           "",
		"PUT /v1/session/renew/id":                "renewal",
		"PUT /v1/var/a?lock-renew":                "renewal",
		"GET /v1/health/service/web?cached&stale": "cached",
		"GET /v1/health/service/web":              "stale",
		"GET /v1/health/service/web?leader":       "",
		"GET /v1/kv/a?stale=false":                "stale",
		"GET /v1/namespaces?stale=false":          "stale",
		"GET /v1/jobs?stale=false":                "",
		"GET /v1/jobs?stale=0":                    "",
		"GET /v1/jobs?stale&cached":               "stale",
	} {
		r := described(t, line)
		for name, got := range map[string]bool{"ownWait": r.OwnWait, "holder": r.Holder, "renewal": r.renewal, "cached": r.cached, "stale": r.Stale} {
			assert.Equal(t, name == want, got, "%s: %s", line, name)
		}
	}
}

func TestATokenCountsOnlyIfItsProductReadsIt(t *testing.T) {
	for _, row := range []struct {
		target, header, value string
		want                  bool
	}{
		{"/v1/kv/a", "X-Consul-Token", "made-up", true},
		{"/v1/kv/a", "Authorization", "bearer made-up", true},
		{"/v1/kv/a?token=made-up", "Accept", "*/*", true},
		{"/v1/jobs", "X-Nomad-Token", "made-up", true},
		{"/v1/namespaces", "X-Nomad-Token", "made-up", true},
		{"/v1/kv/a?token=", "X-Consul-Token", "", false},
		{"/v1/kv/a", "Authorization", "Basic made-up", false},
		{"/v1/kv/a", "Authorization", "Bearer ", false},
		{"/v1/kv/a", "X-Nomad-Token", "made-up", false},
		{"/v1/jobs", "X-Consul-Token", "made-up", false},
	} {
		assert.Equal(t, row.want, described(t, "GET "+row.target, row.header, row.value).hasToken, row)
	}
}

var waysToAcquire = []string{
	"PUT /v1/kv/app/the%20leader?acquire=s1&dc=east&ns=blue value",
	`PUT /v1/txn?dc=east [{"Node":{"Verb":"get"}},{"kv":{"verb":"lock","key":"app/the leader","session":"s1","namespace":"blue","value":"eA=="}}]`,
}

func heldBy(t *testing.T, line string) lockChange {
	changes := described(t, line).lockChanges
	require.Equal(t, []lockChange{{keys{scope{"east", "blue", ""}, "app/the leader", false}, true, "s1"}}, changes)
	return changes[0]
}

func TestWhichReadsCoverAHeldKey(t *testing.T) {
	for _, acquire := range waysToAcquire {
		held := heldBy(t, acquire)
		for line, want := range map[string]bool{
			"GET /v1/kv/app/the%20leader":                          true,
			"GET /v1/kv/app%2Fthe%20leader?dc=EAST&ns=blue":        true,
			"GET /v1/kv/app/th?recurse&ns=*":                       true,
			"GET /v1/kv/?keys":                                     true,
			`PUT /v1/txn [{"KV":{"Verb":"get-tree","Key":"app"}}]`: true,
			`PUT /v1/txn [{"KV":{"Verb":"get","Key":"app"}}]`:      false,
			"GET /v1/kv/app/":                                      false,
			"GET /v1/kv/other?recurse":                             false,
			"GET /v1/kv/app/the%20leader?dc=west":                  false,
			"GET /v1/kv/app/the%20leader?ns=green":                 false,
		} {
			reads := described(t, line).reads
			require.Len(t, reads, 1, line)
			assert.Equal(t, want, reads[0].mayCover(held.keys), line)
		}
	}
	assert.False(t, described(t, "GET /v1/kv/a", "X-Consul-Partition", "one").reads[0].mayCover(keys{scope{partition: "two"}, "a", false}))
	assert.Empty(t, described(t, "GET /v1/var/a").reads)
}

func TestWhichWritesFreeAHeldKey(t *testing.T) {
	held := heldBy(t, waysToAcquire[0])
	for line, want := range map[string]bool{
		"PUT /v1/kv/app/the%20leader?release=s1":         true,
		"PUT /v1/session/destroy/S1":                     true,
		"DELETE /v1/kv/app/the%20leader?dc=east&ns=blue": true,
		"DELETE /v1/kv/app?recurse&dc=east&ns=blue":      true,
		"PUT /v1/kv/app/the%20leader?release=s2":         false,
		"PUT /v1/kv/app/the%20leader?acquire=s1":         false,
		"PUT /v1/kv/other?release=s1":                    false,
		"PUT /v1/session/destroy/s2":                     false,
		"DELETE /v1/kv/app?dc=east&ns=blue":              false,
		"DELETE /v1/kv/app/the%20leader":                 false, // it may be another datacenter's

		`PUT /v1/txn [{"KV":{"Verb":"unlock","Key":"app/the leader","Session":"s1"}}]`: true,
		`PUT /v1/txn?dc=east&ns=blue [{"KV":{"Verb":"delete-tree","Key":"app"}}]`:      true,
		`PUT /v1/txn [{"Session":{"Verb":"delete","Session":{"ID":"s1"}}}]`:            true,
		`PUT /v1/txn?dc=east&ns=blue [{"KV":{"Verb":"delete-cas","Key":"app"}}]`:       false,
	} {
		changes := described(t, line).lockChanges
		require.Len(t, changes, 1, line)
		assert.Equal(t, want, changes[0].frees(held), line)
	}
	for _, line := range []string{"PUT /v1/kv/a value", "GET /v1/kv/a?acquire=s1", "PUT /v1/session/destroy/", "PUT /v1/txn [{", `PUT /v1/txn [{"KV":{"Verb":"set"}}]`} {
		assert.Empty(t, described(t, line).lockChanges, line)
	}
}
