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

// registerJob returns the index of a job that never runs.
func registerJob(t *testing.T, client *nomad.Client, id string) uint64 {
	t.Helper()
	job := nomad.NewServiceJob(id, id, "global", 50).AddDatacenter("dc1").
		AddTaskGroup(nomad.NewTaskGroup("group", 0).AddTask(nomad.NewTask("task", "exec")))
	reply, _, err := client.Jobs().Register(job, nil)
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
	nextJob := func(stream <-chan *nomad.Events) string {
		events := receive(t, stream)
		require.NoError(t, events.Err)
		return events.Events[0].Key
	}

	first := registerJob(t, writer, "first")
	control, stream := open(plain, first), open(httpClient, first)
	assert.Equal(t, "first", nextJob(control))
	assert.Equal(t, "first", nextJob(stream))
	time.Sleep(7 * time.Second) // a quiet stream outlasts Timeout
	registerJob(t, writer, "second")
	assert.Equal(t, "second", nextJob(control))
	assert.Equal(t, "second", nextJob(stream))

	require.NoError(t, victim.Freeze())
	frozen := time.Now()
	third := registerJob(t, writer, "third")
	assert.Error(t, receive(t, stream).Err)
	ended := time.Since(frozen)
	assert.Equal(t, "third", nextJob(open(httpClient, third)))

	t.Logf("after the freeze, the stream ended in %s and the next had the event in %s", seconds(ended), seconds(time.Since(frozen)))
	assert.LessOrEqual(t, ended, within(seenWithin))
	assert.Empty(t, control, "the control noticed the freeze")
}
