package consul_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/query"
)

const (
	shortRound = 200 * time.Millisecond
	longRound  = time.Hour // only a server that wakes the poll can pass with this
)

// watches compares running watches with plain reads.
type watches struct {
	*site
	mu  sync.Mutex
	all []*watched
}

type watched struct {
	name     string
	options  query.Options
	read     func() (any, error)
	contents any
	err      error
	index    uint64
	repeats  int // updates at an index that had not moved
}

// compare starts the watch four times: consistent and stale, with short rounds and long ones.
func compare[Req, Reply any](w *watches, name string, read func(context.Context, Req) (*Reply, error),
	watch func(context.Context, Req, ...client.WatchOption) consul.Updates[Reply], req Req,
) {
	contents := func(reply *Reply) any {
		if reply != nil {
			*any(reply).(query.Reply).QueryMeta() = query.Meta{}
		}
		return reply
	}
	for _, options := range []query.Options{
		{MaxQueryTime: shortRound}, {MaxQueryTime: shortRound, AllowStale: true}, {MaxQueryTime: longRound}, {MaxQueryTime: longRound, AllowStale: true},
	} {
		one := &watched{name: name, options: options, read: func() (any, error) {
			reply, err := read(w.t.Context(), req)
			return contents(reply), err
		}}
		w.all = append(w.all, one)
		polled := req
		*any(&polled).(query.Blocking).QueryOptions() = options
		var running sync.WaitGroup
		w.t.Cleanup(running.Wait)
		running.Go(func() {
			for update, err := range watch(w.t.Context(), polled, client.MinInterval(time.Millisecond)) {
				w.mu.Lock()
				if one.err = err; err == nil {
					index := any(update.Reply).(query.Reply).QueryMeta().Index
					if index == one.index {
						one.repeats++
					}
					one.index, one.contents = index, contents(update.Reply)
				}
				w.mu.Unlock()
			}
		})
	}
}

// agree waits until each watch has what a plain read gives. For the unwoken ones, only short rounds count.
func (w *watches) agree(step string, unwoken ...string) {
	w.t.Helper()
	require.EventuallyWithT(w.t, func(t *assert.CollectT) {
		for _, one := range w.all {
			if one.options.MaxQueryTime == longRound && slices.Contains(unwoken, one.name) {
				continue
			}
			want, err := one.read()
			w.mu.Lock()
			got, watchErr := one.contents, one.err
			w.mu.Unlock()
			what := fmt.Sprintf("%s, %+v", one.name, one.options)
			assert.NoError(t, errors.Join(err, watchErr), what)
			assert.Equal(t, want, got, what)
		}
	}, 10*time.Second, 50*time.Millisecond, "after %s", step)
	time.Sleep(shortRound / 2) // so that the next step finds the polls parked
}

// staysIdle checks that no watch yields while nothing changes.
func (w *watches) staysIdle() {
	w.t.Helper()
	w.mu.Lock()
	for _, one := range w.all {
		one.repeats = 0
	}
	w.mu.Unlock()
	time.Sleep(5 * shortRound)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, one := range w.all {
		assert.Zero(w.t, one.repeats, "updates of the idle %s, %+v", one.name, one.options)
	}
}

// coverAll checks that no Watch method of the client is left out.
func (w *watches) coverAll() {
	for method := range reflect.TypeOf(w.Client).Methods() {
		if name, ok := strings.CutPrefix(method.Name, "Watch"); ok {
			assert.True(w.t, slices.ContainsFunc(w.all, func(one *watched) bool { return one.name == name }), "%s is not compared", method.Name)
		}
	}
}

func TestEveryWatchAgreesWithAPlainRead(t *testing.T) {
	s, ctx, web := sharedSite(t), t.Context(), unique()
	w, ours := &watches{site: s}, map[string]string{"of": web}
	compare(w, "Key", s.Key, s.WatchKey, consul.KeyRequest{Key: web + "/app/a"})
	compare(w, "Keys", s.Keys, s.WatchKeys, consul.KeyListRequest{Prefix: web + "/app/"})
	compare(w, "Nodes", s.Nodes, s.WatchNodes, consul.NodeListRequest{NodeMeta: ours})
	compare(w, "ServiceNames", s.ServiceNames, s.WatchServiceNames, consul.ServiceListRequest{})
	compare(w, "ServiceNames, filtered", s.ServiceNames, s.WatchServiceNames, consul.ServiceListRequest{NodeMeta: ours})
	for suffix, req := range map[string]consul.ServiceRequest{"": {ServiceName: web}, ", by tag": {ServiceName: web, Tags: []string{"x"}}} {
		compare(w, "Service"+suffix, s.Service, s.WatchService, req)
		compare(w, "Health"+suffix, s.Health, s.WatchHealth, req)
	}
	w.coverAll()
	w.agree("the start")

	set := func(key, value string) func() { return func() { s.put("/v1/kv/"+web+key, []byte(value), nil) } }
	remove := func(path string) func() {
		return func() { require.NoError(t, s.cluster.API(ctx, http.MethodDelete, "/v1/kv/"+web+path, nil, nil)) }
	}
	register := func(node, status string, tags ...string) func() {
		return func() { s.register(web, web+node, "", status, tags...) }
	}
	edit := func(field string, value any) func() {
		return func() {
			s.put("/v1/catalog/register", map[string]any{"Node": web + "-a", "Address": "192.0.2.9", field: value}, nil)
		}
	}
	deregister := func(node, field, id string) func() {
		return func() { s.put("/v1/catalog/deregister", map[string]string{"Node": web + node, field: id}, nil) }
	}
	step := func(name string, changes ...func()) {
		for _, change := range changes {
			change()
		}
		w.agree(name)
	}
	step("creation", set("/app/a", "1"), set("/app/b", "1"), register("-a", "passing", "w", "x", "y", "z"), register("-b", "passing", "x"))
	w.staysIdle()
	step("a change", set("/app/a", "2"), register("-a", "critical", "w", "x", "y", "z"))
	step("a new address", edit("NodeMeta", ours))
	step("the loss of metadata", edit("NodeMeta", nil))
	step("a check of the node", edit("Check", map[string]any{"Name": "node"}))
	step("its deletion", deregister("-a", "CheckID", "node"))
	edit("Service", map[string]any{"ID": web + "-1", "Service": web + "-renamed"})()
	w.agree("a new name", "Service", "Service, by tag", "Health", "Health, by tag")
	step("the old name", register("-a", "passing", "x"))
	step("a deletion", remove("/app/b"), deregister("-a", "CheckID", "up"))
	step("the loss of a tag", register("-b", "passing"))
	step("the deletion of the last", remove("/app/a"), deregister("-a", "ServiceID", web+"-1"))
	step("the deletion of a node", deregister("-b", "ServiceID", ""))
	step("the deletion of the last node", deregister("-a", "ServiceID", ""))

	step("creation again", set("/app/a", "3"), set("/app/b", "3"), remove("/app/b"))
	remove("/?recurse")()
	w.agree("the deletion of a parent tree", "Keys")
}

func TestAWatchSeesWhatAWiderPolicyAllows(t *testing.T) {
	s, name := sharedSite(t), unique()
	s.put("/v1/kv/"+name, []byte("v"), nil)
	var policy, token struct{ ID, SecretID string }
	s.put("/v1/acl/policy", map[string]string{"Name": name}, &policy)
	s.put("/v1/acl/token", map[string]any{"Policies": []any{map[string]string{"ID": policy.ID}}}, &token)
	await := pull(t, func(ctx context.Context) consul.Updates[consul.KeyListReply] {
		return s.clientWith(token.SecretID).WatchKeys(ctx, consul.KeyListRequest{Prefix: name, Options: query.Options{MaxQueryTime: shortRound}})
	})
	before := await(func(r *consul.KeyListReply) bool { return len(r.Entries) == 0 })

	s.put("/v1/acl/policy/"+policy.ID, map[string]string{"Name": name, "Rules": `key_prefix "" { policy = "read" }`}, nil)

	assert.Equal(t, before.Index, await(func(r *consul.KeyListReply) bool { return len(r.Entries) == 1 }).Index)
}
