package client_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The defaults of client.Config.
const (
	slack       = 50 * time.Millisecond
	grace       = 15 * time.Second
	timeout     = 15 * time.Second
	keepAlive   = 3 * time.Second
	dialTimeout = 2 * time.Second
)

// silenceLimit is how long a read goes unanswered before another server is tried.
const silenceLimit = 2 * time.Second

type getRequest struct {
	query.Options
	Region, AuthToken string
}

func (r *getRequest) SetIdentity(id query.Identity) {
	if r.Region == "" {
		r.Region = id.Region
	}
	if r.AuthToken == "" {
		r.AuthToken = id.Token
	}
}

type getReply struct {
	query.Meta
	Values []string
}

type putRequest struct {
	query.NoWait
	Value string
}

type putReply struct{ Index uint64 }

var (
	get = rpc.Query[getRequest, getReply]("Log.Get")
	put = rpc.Write[putRequest, putReply]("Log.Put")
)

// world is a cluster that serves a list of strings, and what its clients' hooks have seen.
type world struct {
	*clustertest.Cluster
	t      *testing.T
	values *clustertest.Table[[]string]

	mu       sync.Mutex
	attempts []client.AttemptEvent
	dials    []client.DialEvent
	retired  []client.RetireEvent
	moves    []client.MoveEvent
}

// inWorld runs test on a synthetic clock, with three servers and one value written.
func inWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	inWorldOf(t, clustertest.Config{}, func(t *testing.T, w *world) {
		w.add("first")
		test(t, w)
	})
}

func inWorldOf(t *testing.T, config clustertest.Config, test func(*testing.T, *world)) {
	t.Helper()
	wiretest.Bubble(t, func(t *testing.T) { test(t, newWorld(t, config)) })
}

func newWorld(t *testing.T, config clustertest.Config) *world {
	w := &world{Cluster: clustertest.New(t, config), t: t}
	w.values = clustertest.NewTable(w.Cluster, []string(nil))
	clustertest.HandleQuery(w.values, get, func(values []string, _ *getRequest) (*getReply, error) {
		return &getReply{Values: values}, nil
	})
	clustertest.HandleWrite(w.values, put, func(old []string, index uint64, req *putRequest) ([]string, *putReply, error) {
		return append(slices.Clip(old), req.Value), &putReply{index}, nil
	})
	return w
}

func (w *world) add(value string) {
	w.values.Update(func(old []string, _ uint64) []string { return append(slices.Clip(old), value) })
}

func record[Event any](w *world, events *[]Event) func(Event) {
	return func(e Event) {
		w.mu.Lock()
		defer w.mu.Unlock()
		*events = append(*events, e)
	}
}

func seen[Event any](w *world, events *[]Event) []Event {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(*events)
}

func (w *world) client(adjust ...func(*client.Config)) *client.Client {
	hooks := func(c *client.Config) {
		c.Hooks = client.Hooks{Attempt: record(w, &w.attempts), Dial: record(w, &w.dials), Retire: record(w, &w.retired), Move: record(w, &w.moves)}
	}
	return w.Client(append([]func(*client.Config){hooks}, adjust...)...)
}

// clientOn returns a client that knows every server and is connected to addr.
func (w *world) clientOn(addr string, adjust ...func(*client.Config)) *client.Client {
	c := w.client(append(adjust, only(addr))...)
	_, err := client.Call(w.t.Context(), c, get, getRequest{})
	require.NoError(w.t, err)
	synctest.Wait()
	require.NoError(w.t, c.SetServers(w.Addrs()))
	return c
}

// neverRepeats keeps the repeats of rule 14 out of a test of another rule.
func neverRepeats(c *client.Config) { c.LeaderCheck = time.Minute }

func only(addrs ...string) func(*client.Config) {
	return func(c *client.Config) { c.Servers = addrs }
}

// inUse is the server that was asked last.
func (w *world) inUse() string {
	requests := w.Requests(get)
	return requests[len(requests)-1].Server
}

// polls are the requests that asked to wait. That leaves out the repeats of rule 14.
func (w *world) polls() []clustertest.Request {
	return slices.DeleteFunc(w.Requests(get), func(r clustertest.Request) bool { return r.Wait == 0 })
}

func (w *world) pollFor(wait time.Duration) getRequest {
	return getRequest{Options: query.Options{MinQueryIndex: w.Index(), MaxQueryTime: wait}}
}

func stale(req getRequest) getRequest {
	req.AllowStale = true
	return req
}

// result is how a call ended.
type result[Reply any] struct {
	reply *Reply
	err   error
	took  time.Duration
}

func timed[Req, Reply any](ctx context.Context, c *client.Client, m rpc.Method[Req, Reply], req Req) result[Reply] {
	start := time.Now()
	reply, err := client.Call(ctx, c, m, req)
	return result[Reply]{reply, err, time.Since(start)}
}

// background starts a call, and returns a function that waits for it.
func background[Req, Reply any](ctx context.Context, c *client.Client, m rpc.Method[Req, Reply], req Req) func() result[Reply] {
	ended := make(chan result[Reply], 1)
	go func() { ended <- timed(ctx, c, m, req) }()
	return func() result[Reply] { return <-ended }
}

func assertBetween(t *testing.T, least, most, got time.Duration) {
	t.Helper()
	assert.True(t, least <= got && got <= most, "%v is not between %v and %v", got, least, most)
}

// assertPunctual checks that a poll got a server's "unchanged" at its deadline.
func assertPunctual(t *testing.T, req getRequest, r result[getReply]) {
	t.Helper()
	require.NoError(t, r.err)
	assert.Equal(t, req.MinQueryIndex, r.reply.Index)
	assertBetween(t, req.TimeToBlock(), req.TimeToBlock()+slack, r.took)
}

// shortGrace is for tests of what happens between Grace and Timeout, which are the same by default.
const shortGrace = 5 * time.Second

func withShortGrace(c *client.Config) { c.Grace = shortGrace }
