package input_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/input"
	"github.com/punctual/punctual/rpc"
)

func TestEnvDropsTheQuotesAroundAValue(t *testing.T) {
	for value, want := range map[string]string{`"a"` + "\r": "a", `' a '`: "a", `"`: `"`, `"a`: `"a`, `"a","b"`: `"a","b"`} {
		t.Setenv("X", value)
		assert.Equal(t, want, input.Env("X"))
	}
}

func TestAListAsTypedEqualsTheCleanOne(t *testing.T) {
	t.Setenv("CONSUL_HTTP_SSL", "")
	spec, _ := dialect.Of(rpc.Nomad)
	cleanRPC, err := input.RPCServers("", []string{"a:1", "b:2"}, spec)
	require.NoError(t, err)
	cleanHTTP, err := input.HTTPServers("", []string{"http://a:1", "http://b:2"}, false)
	require.NoError(t, err)
	require.Len(t, cleanHTTP, 2)

	for _, typed := range [][]string{{" a:1 ", "b:2\r\n"}, {"a:1", "b:2", ""}, {"a:1,b:2,"}, {"a:1/", "B:2/"}, {`"a:1", 'b:2'`}, {"a:1", "b:2", "A:01"}} {
		overRPC, err := input.RPCServers("", typed, spec)
		require.NoError(t, err, "%q", typed)
		assert.Equal(t, cleanRPC, overRPC, "%q", typed)
		overHTTP, err := input.HTTPServers("", typed, false)
		require.NoError(t, err, "%q", typed)
		assert.Equal(t, cleanHTTP, overHTTP, "%q", typed)
	}
	assert.Equal(t, []string{"unix:///my files/s", "a:1"}, input.List("unix:///my files/s, a:1"))
}

func TestAnAddressNeedsItsSchemeIfTLSMayBeMeant(t *testing.T) {
	t.Setenv("CONSUL_HTTP_SSL", "")
	_, err := input.HTTPServers("servers", []string{"a:1"}, true)
	require.ErrorContains(t, err, "servers[0]: TLS is set up, and the address has no scheme")
	_, err = input.HTTPServers("servers", []string{"https://b:1", "a:1"}, false)
	require.ErrorContains(t, err, "http and https are mixed")
	for _, value := range []string{"true", "yes"} {
		t.Setenv("CONSUL_HTTP_SSL", value)
		_, err = input.HTTPServers("servers", []string{"a:1"}, false)
		assert.ErrorContains(t, err, "CONSUL_HTTP_SSL is set")
	}
}

func TestADurationNeedsItsUnit(t *testing.T) {
	d, err := input.Duration(" 30s ")
	require.NoError(t, err)
	assert.Equal(t, 30*time.Second, d)
	_, err = input.Duration("30")
	assert.EqualError(t, err, "it has no unit; write 30s for seconds, or 30m for minutes")
}
