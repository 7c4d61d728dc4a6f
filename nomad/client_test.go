package nomad_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

func TestNewNamesWhatIsWrong(t *testing.T) {
	_, err := nomad.New(nomad.Config{})
	assert.ErrorContains(t, err, "no servers")
	_, err = nomad.New(nomad.Config{Client: client.Config{Servers: []string{"127.0.0.1:1"}, Timeout: -1}})
	assert.ErrorContains(t, err, "Timeout")
}

func TestUsersOwnDeclarationsWorkOnARealServer(t *testing.T) {
	type summaryRequest struct {
		query.Options
		nomad.Scope
		JobID string
	}
	type summaryReply struct {
		query.Meta
		JobSummary *nomad.JobSummary
	}
	type job struct {
		nomad.Job
		AllAtOnce bool
	}
	type jobReply struct {
		query.Meta
		Job *job
	}
	s := sharedSite(t)
	s.put("/v1/jobs", map[string]any{"Job": map[string]any{
		"ID": "web", "Namespace": s.name, "AllAtOnce": true, "Datacenters": []string{s.name},
		"TaskGroups": []any{map[string]any{"Name": "g", "Tasks": []any{map[string]any{"Name": "t", "Driver": "exec"}}}},
	}}, nil)

	summary := sameAsHTTP(s, "/v1/job/web/summary", func() (*nomad.JobSummary, error) {
		reply, err := nomad.Call(t.Context(), s.Client, rpc.Query[summaryRequest, summaryReply]("Job.Summary"), summaryRequest{JobID: "web"})
		if err != nil {
			return nil, err
		}
		return reply.JobSummary, nil
	})
	assert.Contains(t, summary.Summary, "g")

	getJob := rpc.Query[nomad.JobRequest, jobReply](nomad.JobGet.Name())
	reply, err := client.Call(t.Context(), s.RPC(), getJob, nomad.JobRequest{Scope: nomad.Scope{Namespace: s.name}, JobID: "web"})
	require.NoError(t, err)
	assert.Equal(t, "web", reply.Job.ID)
	assert.True(t, reply.Job.AllAtOnce)
}
