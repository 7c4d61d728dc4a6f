package stress

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
)

// Job is what a run reads of an entry in Nomad's list of jobs. A job stands for a key, and its name is the value.
type Job struct {
	Name           string
	JobModifyIndex uint64
}

// ListJobs makes one poll of GET /v1/jobs, and returns the jobs and the reply's index.
type ListJobs func(ctx context.Context, prefix string, index uint64, wait time.Duration) ([]Job, uint64, error)

func (list ListJobs) get(ctx context.Context, key int, opts query.Options) (reading, error) {
	jobs, index, err := list(ctx, jobID(key), opts.MinQueryIndex, opts.MaxQueryTime)
	if err != nil {
		return reading{}, err
	}
	return readJobs(jobs, index)
}

func jobID(key int) string { return strconv.Itoa(key) }

func newJob(key int, value uint64) nomad.Job {
	task := nomad.Task{Name: "task", Driver: "exec", LogConfig: nomad.LogConfig{MaxFiles: 1, MaxFileSizeMB: 1}}
	return nomad.Job{
		ID: jobID(key), Name: strconv.FormatUint(value, 10), Region: "global", Namespace: nomad.DefaultNamespace,
		Type: "service", Priority: 50, Datacenters: []string{"dc1"},
		TaskGroups: []nomad.TaskGroup{{Name: "group", Count: 1, Tasks: []nomad.Task{task}}},
	}
}

func readJobs(jobs []Job, index uint64) (r reading, err error) {
	r.index = index
	for _, job := range jobs {
		if r.value, err = strconv.ParseUint(job.Name, 10, 64); err != nil {
			return r, fmt.Errorf("a job that the writer did not register: %w", err)
		}
		r.valueIndex = job.JobModifyIndex
	}
	return r, nil
}
