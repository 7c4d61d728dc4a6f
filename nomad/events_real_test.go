package nomad_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

func pullEvents(t *testing.T, c *nomad.Client, selector nomad.EventSelector) func() (nomad.Event, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	pull, stop := iter.Pull2(c.Events(ctx, selector))
	t.Cleanup(func() {
		stop()
		cancel()
	})
	return func() (nomad.Event, error) {
		event, err, ok := pull()
		require.True(t, ok, "the stream ended")
		return event, err
	}
}

func TestEventObjectsMatchTheHTTPAPI(t *testing.T) {
	s := sharedSite(t)
	s.serve("web", 80, "public")
	alloc := s.place(s.rollingJob(1))[0]
	object := func(topic nomad.Topic, keys ...string) nomad.EventObject {
		event, err := pullEvents(t, s.clientWith(s.cluster.Token()), nomad.EventSelector{Topics: map[nomad.Topic][]string{topic: keys}})()
		require.NoError(t, err)
		assert.Equal(t, topic, event.Topic)
		object, err := event.Object()
		require.NoError(t, err)
		return object
	}

	assert.Equal(t, overHTTP[*nomad.Job](t, s, "/v1/job/web").TaskGroups, object(nomad.TopicJob, "web").Job.TaskGroups)
	assert.Equal(t, overHTTP[*nomad.Node](t, s, "/v1/node/"+alloc.NodeID), object(nomad.TopicNode, alloc.NodeID).Node)
	assert.Equal(t, overHTTP[[]*nomad.ServiceInstance](t, s, "/v1/service/web")[0], object(nomad.TopicService).Service)
	assert.Equal(t, alloc.ID, object(nomad.TopicAllocation).Allocation.ID)
	assert.Equal(t, alloc.EvalID, object(nomad.TopicEvaluation, alloc.EvalID).Evaluation.ID)
	assert.Equal(t, overHTTP[[]nomad.Deployment](t, s, "/v1/deployments")[0].ID, object(nomad.TopicDeployment).Deployment.ID)
}

func TestEventsOfARealServerFromAnIndex(t *testing.T) {
	s := sharedSite(t)
	// A token that the leader refuses most tables to.
	c := s.tokenFor(`namespace "` + s.name + `" { capabilities = ["read-job"] }`)
	topics := map[nomad.Topic][]string{nomad.TopicService: nil}
	s.serve("before", 1)
	names, err := s.ServiceNames(t.Context(), nomad.ServiceListRequest{})
	require.NoError(t, err)
	id := s.serve("after", 1)

	event, err := pullEvents(t, c, nomad.EventSelector{Topics: topics, After: names.Index})()
	require.NoError(t, err)
	assert.Equal(t, id, event.Key)

	for _, c := range []*nomad.Client{c, s.Client} {
		next := pullEvents(t, c, nomad.EventSelector{Topics: topics, After: 1 << 40})
		_, err = next()
		require.ErrorIs(t, err, nomad.ErrEventGap, "another cluster's index")
		event, err = next()
		require.NoError(t, err)
		assert.Equal(t, id, event.Key)
	}

	_, err = pullEvents(t, s.clientWith(uuid()), nomad.EventSelector{Topics: topics})()
	assert.ErrorIs(t, err, rpc.ErrPermissionDenied)
}

func TestEventsComeOnceAcrossRealKills(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	s := newSite(t, localcluster.ForTest(t, localcluster.Config{Servers: 3, ACL: true}))
	var dialled atomic.Value
	cfg := client.Config{Servers: s.cluster.Addrs()}
	cfg.Hooks.Dial = func(e client.DialEvent) {
		if e.Err == nil {
			dialled.Store(e.Server)
		}
	}
	subscriber := connect(t, nomad.Config{Client: cfg, Namespace: s.name, Token: credentials.Token(s.cluster.Token())})
	selector := nomad.EventSelector{Topics: map[nomad.Topic][]string{nomad.TopicJob: nil, nomad.TopicEvaluation: nil}}
	jobs := 0
	register := func(n int) (lastID string) {
		for range n {
			jobs++
			lastID = fmt.Sprint("job-", jobs)
			eventually(t, func(t *assert.CollectT) {
				_, err := s.RegisterJob(ctx, nomad.JobRegisterRequest{Job: s.job(lastID, 0)})
				assert.NoError(t, err)
			})
		}
		return lastID
	}
	readUntil := func(next func() (nomad.Event, error), jobID string) (lines []string) {
		for {
			event, err := next()
			if errors.Is(err, rpc.ErrUnavailable) {
				continue // a slow election or start
			}
			require.NoError(t, err)
			lines = append(lines, fmt.Sprint(event.Index, event.Topic, event.Type, event.Key))
			if event.Key == jobID {
				return lines
			}
		}
	}

	next := pullEvents(t, subscriber, selector)
	got := readUntil(next, register(3))
	for round := range 2 {
		victim := s.cluster.Server(dialled.Load().(string))
		victim.Kill()
		got = append(got, readUntil(next, register(3))...)
		assert.NotEqual(t, victim.RPC, dialled.Load())
		if round == 0 {
			require.NoError(t, victim.Restart())
			// This server has yet to catch up, and may not even know the token.
			early := connect(t, nomad.Config{
				Client: client.Config{Servers: []string{victim.RPC}},
				Region: s.cluster.Region(), Namespace: s.name, Token: credentials.Token(s.cluster.Token()),
			})
			assert.Equal(t, got, readUntil(pullEvents(t, early, selector), fmt.Sprint("job-", jobs)))
			require.NoError(t, s.cluster.Wait(ctx))
		}
	}

	unbroken := readUntil(pullEvents(t, s.Client, selector), fmt.Sprint("job-", jobs))
	assert.Equal(t, unbroken, got)
	assert.GreaterOrEqual(t, len(got), jobs)
}

func TestEventsReportAGapAfterARealRestore(t *testing.T) {
	t.Parallel()
	s := newSite(t, localcluster.ForTest(t, localcluster.Config{}))
	var backup []byte
	require.NoError(t, s.cluster.API(t.Context(), http.MethodGet, "/v1/operator/snapshot", nil, &backup))
	next := pullEvents(t, s.Client, nomad.EventSelector{Topics: map[nomad.Topic][]string{nomad.TopicService: nil}})
	s.serve("undone", 1)
	_, err := next()
	require.NoError(t, err)

	s.put("/v1/operator/snapshot", backup, nil)
	id := s.serve("web", 1)

	_, err = next()
	require.ErrorIs(t, err, nomad.ErrEventGap)
	event, err := next()
	require.NoError(t, err)
	assert.Equal(t, id, event.Key)
}

func TestAnEventThatMatchesTwoKeysComesOnce(t *testing.T) {
	s := sharedSite(t)
	id := s.serve("web", 1)
	last := s.serve("other", 1)
	next := pullEvents(t, s.Client, nomad.EventSelector{Topics: map[nomad.Topic][]string{nomad.TopicService: {id, "web", "other"}, nomad.TopicAll: {id}}})

	for _, want := range []string{id, last} {
		event, err := next()
		require.NoError(t, err)
		assert.Equal(t, want, event.Key)
	}
}

func TestEventsOfAllNamespacesOnARealServer(t *testing.T) {
	t.Parallel()
	s := newSite(t, localcluster.ForTest(t, localcluster.Config{}))
	s.register(s.job("before", 0))
	selector := allNamespaces
	selector.Topics = map[nomad.Topic][]string{nomad.TopicJob: nil}
	next := pullEvents(t, s.Client, selector)
	_, err := next()
	require.NoError(t, err)

	later := newSite(t, s.cluster)
	later.register(later.job("after", 0))

	event, err := next()
	for errors.Is(err, nomad.ErrEventGap) || err == nil && event.Key == "before" {
		event, err = next()
	}
	require.NoError(t, err)
	assert.Equal(t, later.name+"/after", event.Namespace+"/"+event.Key)
}

func TestEventsAfterAVariablesIndexDoNotGoBack(t *testing.T) {
	s := sharedSite(t)
	if !s.hasVariables() {
		t.Skip("this Nomad has no variables")
	}
	s.serve("before", 1)
	written, err := s.ApplyVariable(t.Context(), variableOp(nomad.VariableSet, "a", "1", 0))
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()

	for event, err := range s.Events(ctx, nomad.EventSelector{After: written.Index}) {
		require.NoError(t, err)
		assert.Greater(t, event.Index, written.Index)
	}
}
