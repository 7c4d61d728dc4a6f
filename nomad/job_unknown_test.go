package nomad_test

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

type object = map[string]any

// submitRichJob registers the job "web" as a job file would, with much that nomad.Job lacks.
func (s *site) submitRichJob() {
	s.put("/v1/jobs", object{"Job": object{
		"ID": "web", "Namespace": s.name, "Datacenters": []string{s.name}, "AllAtOnce": true,
		"Affinities": []object{{"LTarget": "${meta.zone}", "RTarget": "z", "Operand": "=", "Weight": -20}},
		"TaskGroups": []object{{
			"Name": "front", "Count": 2,
			"Networks": []object{{"DynamicPorts": []object{{"Label": "www", "To": 8080}}}},
			"Services": []object{{"Name": "front", "PortLabel": "www", "Provider": "nomad", "Meta": object{"a": "1", "b": "2", "c": "3"}}},
			"Volumes":  object{"v": object{"Name": "v", "Type": "host", "Source": "s"}, "w": object{"Name": "w", "Type": "host", "Source": "s"}},
			"Scaling":  object{"Min": 0, "Max": 9, "Policy": object{"target": 0.5, "checks": []object{{"n": 3}}}},
			"Tasks": []object{{
				"Name": "serve", "Driver": "exec", "KillSignal": "SIGINT", "Config": object{"command": "c", "n": 1.5, "mounts": []object{{"ro": true}}},
				"Resources": object{"CPU": 50, "MemoryMB": 20, "Devices": []object{{"Name": "gpu", "Count": 1}}},
				"Templates": []object{{"EmbeddedTmpl": "é", "DestPath": "local/f"}},
			}},
		}},
	}}, nil)
}

func (s *site) readJob(id string) nomad.Job {
	reply, err := s.Job(s.t.Context(), nomad.JobRequest{JobID: id})
	require.NoError(s.t, err)
	require.NotNil(s.t, reply.Job)
	return *reply.Job
}

func TestARealJobThatIsWrittenBackChangesOnlyWhereItWasEdited(t *testing.T) {
	s := sharedSite(t)
	s.submitRichJob()
	spec := func() object {
		job := overHTTP[object](t, s, "/v1/job/web")
		for _, moves := range []string{"Version", "SubmitTime", "ModifyIndex", "JobModifyIndex", "Status"} {
			delete(job, moves)
		}
		return job
	}
	want, job := spec(), s.readJob("web")
	assert.Equal(t, job.Unknown, s.readJob("web").Unknown, "two reads are equal")

	text, err := json.Marshal(job)
	require.NoError(t, err)
	var copied nomad.Job
	require.NoError(t, json.Unmarshal(text, &copied))
	for _, same := range []nomad.Job{job, copied} {
		s.register(same)
		assert.Equal(t, job.Version, s.readJob("web").Version, "Nomad itself finds no difference")
	}

	job.TaskGroups[0].Count = 0
	job.TaskGroups[0].Tasks[0].Resources = &nomad.Resources{CPU: 60, MemoryMB: 20}
	job.TaskGroups[0].Tasks[0].Name = "renamed"
	require.NoError(t, job.InheritTask("front", "renamed", "front", "serve"))
	s.register(job)

	group := want["TaskGroups"].([]any)[0].(object)
	task := group["Tasks"].([]any)[0].(object)
	group["Count"], task["Name"], task["Resources"].(object)["CPU"] = 0.0, "renamed", 60.0
	assert.Equal(t, want, spec())
}

func TestAJobFromARealEventIsRefused(t *testing.T) {
	s := sharedSite(t)
	s.submitRichJob()
	event, err := pullEvents(t, s.Client, nomad.EventSelector{Topics: map[nomad.Topic][]string{nomad.TopicJob: nil}})()
	require.NoError(t, err)
	payload, err := event.Object()
	require.NoError(t, err)

	_, err = s.RegisterJob(t.Context(), nomad.JobRegisterRequest{Job: *payload.Job})

	assert.ErrorContains(t, err, "read it with Client.Job")
	assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
}

func TestAJobThatHasLostFieldsIsRefused(t *testing.T) {
	s := sharedSite(t)
	s.submitRichJob()
	fromJSON := func(text []byte) (job nomad.Job) {
		require.NoError(t, json.Unmarshal(text, &job))
		return job
	}
	throughJSON := func(job nomad.Job) nomad.Job {
		text, err := json.Marshal(job)
		require.NoError(t, err)
		return fromJSON(text)
	}
	fromAPI := fromJSON(overHTTP[json.RawMessage](t, s, "/v1/job/web"))
	withCopy := s.readJob("web")
	withCopy.TaskGroups = append(withCopy.TaskGroups, throughJSON(withCopy).TaskGroups[0])
	withCopy.TaskGroups[1].Name, withCopy.TaskGroups[1].Tasks[0].Resources.CPU = "canary", 70
	before := s.readJob("web")

	for name, test := range map[string]struct {
		job  nomad.Job
		want string
	}{
		"the API's JSON":         {fromAPI, "register that JSON over HTTP"},
		"saved and loaded again": {throughJSON(fromAPI), "register that JSON over HTTP"},
		"one field of a group":   {fromJSON([]byte(`{"ID":"web","TaskGroups":[{"networks":[{}]}]}`)), "register that JSON over HTTP"},
		"one field of a task":    {fromJSON([]byte(`{"ID":"web","TaskGroups":[{"Tasks":[{"Resources":{"Cores":1}}]}]}`)), "register that JSON over HTTP"},
		"a deep copy of a group": {withCopy, `InheritGroup("canary", from)`},
	} {
		_, err := s.RegisterJob(t.Context(), nomad.JobRegisterRequest{Job: test.job})

		assert.ErrorContains(t, err, test.want, name)
		assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err), name)
	}
	assert.Equal(t, before.JobModifyIndex, s.readJob("web").JobModifyIndex)
}

func TestALargerJobGetsItsOwnFieldsFromJSON(t *testing.T) {
	var larger struct {
		nomad.Job
		AllAtOnce bool
	}
	require.NoError(t, json.Unmarshal([]byte(`{"ID":"web","AllAtOnce":true}`), &larger))
	assert.Equal(t, "web", larger.ID)
	assert.True(t, larger.AllAtOnce)
}

// laterJob is a job of a later Nomad. Each group and task is marked with the name that it was read under.
type laterJob struct {
	Later      string
	TaskGroups []laterGroup
}

type laterGroup struct {
	Name, Later string
	Update      *struct{ Later string }
	Tasks       []struct{ Name, Later string }
}

func (j laterJob) String() string {
	text := j.Later
	for _, g := range j.TaskGroups {
		text += " " + g.Name + "=" + g.Later
		if g.Update != nil {
			text += "+" + g.Update.Later
		}
		for _, task := range g.Tasks {
			text += "," + task.Name + "=" + task.Later
		}
	}
	return text
}

func TestEditsOfAJobFromALaterNomad(t *testing.T) {
	type groups = []nomad.TaskGroup
	type edit = func(*nomad.Job)
	renameGroup := func(j *nomad.Job) { j.TaskGroups[1].Name = "c" }
	renameTask := func(j *nomad.Job) { j.TaskGroups[0].Tasks[1].Name = "w" }
	moveTask := func(j *nomad.Job) {
		a, b := &j.TaskGroups[0], &j.TaskGroups[1]
		a.Tasks, b.Tasks = a.Tasks[:1], append(b.Tasks, a.Tasks[1])
	}
	then := func(first edit, inherit func(*nomad.Job) error) edit {
		return func(j *nomad.Job) {
			first(j)
			require.NoError(t, inherit(j))
		}
	}
	const unchanged = "J a=A+U,x=AX,y=AY b=B,x=BX"
	for name, test := range map[string]struct {
		edit          edit
		want, wantErr string
	}{
		"none":      {edit: func(*nomad.Job) {}, want: unchanged},
		"reordered": {edit: func(j *nomad.Job) { slices.Reverse(j.TaskGroups[0].Tasks); slices.Reverse(j.TaskGroups) }, want: "J b=B,x=BX a=A+U,y=AY,x=AX"},
		"removed":   {edit: func(j *nomad.Job) { j.TaskGroups = groups{{Name: "a", Tasks: j.TaskGroups[0].Tasks[1:]}} }, want: "J a=A,y=AY"},
		"added": {edit: func(j *nomad.Job) {
			j.TaskGroups[1].Tasks = append(j.TaskGroups[1].Tasks, nomad.Task{Name: "y"})
			j.TaskGroups = append(groups{{Name: "c", Tasks: []nomad.Task{{Name: "x"}}}}, j.TaskGroups...)
			require.NoError(t, errors.Join(j.InheritGroup("c", ""), j.InheritTask("b", "y", "", "")))
		}, want: "J c=,x= " + unchanged[2:] + ",y="},
		"all dropped":              {edit: func(j *nomad.Job) { j.Unknown = nil }, want: " a=+,x=,y= b=,x="},
		"damaged":                  {edit: func(j *nomad.Job) { j.Unknown = j.Unknown[:9] }, wantErr: "not as it was read"},
		"group renamed, untold":    {edit: renameGroup, wantErr: `InheritGroup("c", from)`},
		"task renamed, untold":     {edit: renameTask, wantErr: `InheritTask("a", "w", fromGroup, from)`},
		"task moved, untold":       {edit: moveTask, wantErr: `InheritTask("b", "y", fromGroup, from)`},
		"group renamed":            {edit: then(renameGroup, func(j *nomad.Job) error { return j.InheritGroup("c", "b") }), want: "J a=A+U,x=AX,y=AY c=B,x=BX"},
		"group replaced":           {edit: then(renameGroup, func(j *nomad.Job) error { return j.InheritGroup("c", "") }), want: "J a=A+U,x=AX,y=AY c=,x="},
		"task renamed":             {edit: then(renameTask, func(j *nomad.Job) error { return j.InheritTask("a", "w", "a", "y") }), want: "J a=A+U,x=AX,w=AY b=B,x=BX"},
		"task replaced":            {edit: then(renameTask, func(j *nomad.Job) error { return j.InheritTask("a", "w", "", "") }), want: "J a=A+U,x=AX,w= b=B,x=BX"},
		"task moved":               {edit: then(moveTask, func(j *nomad.Job) error { return j.InheritTask("b", "y", "a", "y") }), want: "J a=A+U,x=AX b=B,x=BX,y=AY"},
		"a copy of the job edited": {edit: func(j *nomad.Job) { other := *j; require.NoError(t, other.InheritGroup("a", "b")) }, want: unchanged},
		"group copied": {edit: then(func(j *nomad.Job) {
			j.TaskGroups = append(j.TaskGroups, j.TaskGroups[1])
			j.TaskGroups[2].Name = "c"
		}, func(j *nomad.Job) error { return j.InheritGroup("c", "b") }), want: unchanged + " c=B,x=BX"},
		"group copied, untold": {edit: func(j *nomad.Job) {
			j.TaskGroups = append(j.TaskGroups, j.TaskGroups[1])
			j.TaskGroups[2].Name = "c"
		}, wantErr: `InheritGroup("c", from)`},
		"task copied, untold": {edit: func(j *nomad.Job) {
			b := &j.TaskGroups[1]
			b.Tasks = append(b.Tasks, b.Tasks[0])
			b.Tasks[1].Name = "w"
		}, wantErr: `InheritTask("b", "w", fromGroup, from)`},
		"an unknown source": {edit: func(j *nomad.Job) {
			assert.ErrorContains(t, j.InheritGroup("a", "typo"), `"typo"`)
			assert.ErrorContains(t, j.InheritTask("a", "x", "typo", "x"), `"typo"`)
			assert.ErrorContains(t, j.InheritTask("typo", "x", "a", "x"), `"typo"`)
		}, want: unchanged},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, stored := startLaterJobServer(t)
				reply, err := c.Job(t.Context(), nomad.JobRequest{JobID: "web"})
				require.NoError(t, err)

				test.edit(reply.Job)
				_, err = c.RegisterJob(t.Context(), nomad.JobRegisterRequest{Job: *reply.Job})

				if test.wantErr != "" {
					assert.ErrorContains(t, err, test.wantErr)
					assert.Equal(t, rpc.NotApplied, rpc.OutcomeOf(err))
					assert.Equal(t, unchanged, stored.Get().String())
					return
				}
				require.NoError(t, err)
				assert.Equal(t, test.want, stored.Get().String())
			})
		})
	}
}

func startLaterJobServer(t *testing.T) (*nomad.Client, *clustertest.Table[laterJob]) {
	type message struct {
		query.Options
		query.Meta
		Job laterJob
	}
	type tasks = []struct{ Name, Later string }
	cluster := clustertest.New(t, clustertest.Config{Servers: 1})
	stored := clustertest.NewTable(cluster, laterJob{"J", []laterGroup{
		{"a", "A", &struct{ Later string }{"U"}, tasks{{"x", "AX"}, {"y", "AY"}}},
		{"b", "B", nil, tasks{{"x", "BX"}}},
	}})
	clustertest.HandleQuery(stored, rpc.Query[message, message](nomad.JobGet.Name()), func(job laterJob, _ *message) (*message, error) {
		return &message{Job: job}, nil
	})
	clustertest.HandleWrite(stored, rpc.Write[message, message](nomad.JobRegister.Name()), func(_ laterJob, _ uint64, req *message) (laterJob, *message, error) {
		return req.Job, &message{}, nil
	})
	return connect(t, nomad.Config{Client: cluster.ClientConfig()}), stored
}
