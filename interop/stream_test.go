package interop_test

import (
	"net/http"
	"testing"
	"time"

	nomad "github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/localcluster"
)

// idleJob never runs.
func idleJob(id string, priority int) *nomad.Job {
	return nomad.NewServiceJob(id, id, "global", priority).AddDatacenter("dc1").
		AddTaskGroup(nomad.NewTaskGroup("group", 0).AddTask(nomad.NewTask("task", "exec")))
}

// registerJob returns the index of an idle job.
func registerJob(t *testing.T, client *nomad.Client, id string) uint64 {
	t.Helper()
	reply, _, err := client.Jobs().Register(idleJob(id, 50), nil)
	require.NoError(t, err)
	return reply.JobModifyIndex
}

// A stream is passed through, and not resumed. It ends when its server fails, and the next one opens on another.
func TestEventStream(t *testing.T) {
	t.Parallel()
	c := startCluster(t, localcluster.Config{Product: localcluster.Nomad, Servers: 3, ACL: true})
	given, victim := ownFollower(t, c)
	writer := c.nomad(t, given[2].URL, plain)
	httpClient := c.httpapi(t, httpapi.Config{Servers: urls(given...), Timeout: 5 * time.Second})
	open := func(httpClient *http.Client, index uint64) <-chan *nomad.Events {
		topics := map[nomad.Topic][]string{nomad.TopicJob: {"*"}}
		events, err := c.nomad(t, victim.URL, httpClient).EventStream().Stream(t.Context(), topics, index, nil)
		require.NoError(t, err)
		return events
	}
	// A job has several events, so this reads up to the first about id, or to an error.
	await := func(stream <-chan *nomad.Events, id string) error {
		for {
			if events := receive(t, stream); events.Err != nil || events.Events[0].Key == id {
				return events.Err
			}
		}
	}

	first := registerJob(t, writer, "first")
	control, stream := open(plain, first), open(httpClient, first)
	require.NoError(t, await(control, "first"))
	require.NoError(t, await(stream, "first"))
	time.Sleep(7 * time.Second) // a quiet stream outlasts Timeout
	registerJob(t, writer, "second")
	require.NoError(t, await(control, "second"))
	require.NoError(t, await(stream, "second"))

	require.NoError(t, victim.Freeze())
	frozen := time.Now()
	third := registerJob(t, writer, "third")
	require.Error(t, await(stream, "third"))
	ended := time.Since(frozen)
	require.NoError(t, await(open(httpClient, third), "third"))

	t.Logf("after the freeze, the stream ended in %s and the next had the event in %s", seconds(ended), seconds(time.Since(frozen)))
	assert.LessOrEqual(t, ended, within(seenWithin))
	for len(control) > 0 {
		assert.NoError(t, (<-control).Err, "the control noticed the freeze")
	}
}
