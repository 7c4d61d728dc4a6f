package interop_test

import (
	"context"
	"errors"
	"io"
	"strconv"
	"testing"

	nomad "github.com/hashicorp/nomad/api"
)

// publishToNomad puts the version in the variable watchedKey and in the priority of the job web.
func publishToNomad(ctx context.Context, client *nomad.Client, version int) error {
	if err := (nomadStore{client}).put(ctx, watchedKey, strconv.Itoa(version)); err != nil {
		return err
	}
	_, _, err := client.Jobs().Register(idleJob("web", version), new(nomad.WriteOptions).WithContext(ctx))
	return err
}

var nomadJobs = []job{
	watchJob("variable watch", func(t *testing.T, w *worker) reader {
		variables := w.store(t, w.address, w.http)
		return func(index uint64) (string, uint64, error) { return variables.get(w.ctx, watchedKey, index, 0) }
	}),
	watchJob("job watch", func(t *testing.T, w *worker) reader { return w.readJobs(t, nomad.QueryOptions{}) }),
	watchJob("job watch, ?stale", func(t *testing.T, w *worker) reader { return w.readJobs(t, nomad.QueryOptions{AllowStale: true}) }),
	watchJob("event stream", readEvents),
	createJob("check-and-set", createVariable),
}

func (w *worker) readJobs(t *testing.T, options nomad.QueryOptions) reader {
	jobs := w.nomad(t, w.address, w.http).Jobs()
	return func(index uint64) (string, uint64, error) {
		options.WaitIndex = index
		list, meta, err := jobs.List(options.WithContext(w.ctx))
		switch {
		case err != nil:
			return "", 0, err
		case len(list) == 0:
			return "", meta.LastIndex, nil
		default:
			return strconv.Itoa(list[0].Priority), meta.LastIndex, nil
		}
	}
}

// readEvents lists the jobs, and then follows the events from the list's index until the stream breaks.
func readEvents(t *testing.T, w *worker) reader {
	list, client := w.readJobs(t, nomad.QueryOptions{}), w.nomad(t, w.address, w.http)
	var stream <-chan *nomad.Events
	closeStream := func() {}
	return func(index uint64) (_ string, _ uint64, err error) {
		if index == 0 {
			closeStream()
			stream = nil
			version, index, err := list(0)
			return version, max(index, 1), err
		}
		if stream == nil {
			var ctx context.Context
			ctx, closeStream = context.WithCancel(w.ctx)
			if stream, err = client.EventStream().Stream(ctx, map[nomad.Topic][]string{nomad.TopicJob: {"web"}}, index, nil); err != nil {
				return "", 0, err
			}
		}
		return nextPriority(stream, index)
	}
}

func nextPriority(stream <-chan *nomad.Events, after uint64) (string, uint64, error) {
	for events := range stream {
		if events.Err != nil {
			return "", 0, events.Err
		}
		if events.Index > after {
			job, err := events.Events[0].Job()
			if err != nil {
				return "", 0, err
			}
			return strconv.Itoa(*job.Priority), events.Index, nil
		}
	}
	return "", 0, io.EOF
}

func createVariable(t *testing.T, w *worker) creator {
	variables := w.nomad(t, w.address, w.http).Variables()
	return func(key string) error {
		variable := &nomad.Variable{Path: key, Items: nomad.VariableItems{"value": "created"}}
		_, _, err := variables.CheckedCreate(variable, new(nomad.WriteOptions).WithContext(w.ctx))
		if errors.As(err, new(nomad.ErrCASConflict)) {
			return errExists
		}
		return err
	}
}
