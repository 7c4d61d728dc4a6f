package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/localcluster"
	"github.com/punctual/punctual/nomad"
)

// atLimit runs the official clients with and without httpapi, on real servers with their default limits on connections.
// Each column has servers of its own, since a server goes on counting the polls that the plain client leaves behind.
func atLimit(ctx context.Context, s *settings) (*table, error) {
	t := &table{header: []string{"work", "plain client", "with httpapi"}, note: "One run, with default settings at both ends."}
	for _, work := range []func(context.Context, *settings, *httpapi.Config) ([]figure, error){differentPolls, pollsOverHTTPS, identicalPolls} {
		plain, err := work(ctx, s, nil)
		if err != nil {
			return nil, fmt.Errorf("the plain client: %w", err)
		}
		ours, err := work(ctx, s, new(httpapi.Config))
		if err != nil {
			return nil, fmt.Errorf("with httpapi: %w", err)
		}
		for i, f := range ours {
			t.add(f.title, plain[i].value, f.value)
		}
	}
	return t, nil
}

type figure struct{ title, value string }

// httpClient returns nil for a nil config, so that an official client uses its own.
func httpClient(config *httpapi.Config) (_ *http.Client, release func(), err error) {
	if config == nil {
		return nil, func() {}, nil
	}
	transport, err := httpapi.New(*config)
	if err != nil {
		return nil, nil, err
	}
	return transport.Client(), func() { transport.Close() }, nil
}

// watchers each run the usual loop around a poll, until it fails.
type watchers struct {
	running         sync.WaitGroup
	stop            context.CancelFunc
	failed, changes atomic.Int64
}

// startWatchers returns when each has had its first answer, or has failed.
func startWatchers(ctx context.Context, n int, poll func(ctx context.Context, i int, index uint64) (uint64, error)) *watchers {
	w := new(watchers)
	ctx, w.stop = context.WithCancel(ctx)
	for i := range n {
		index, err := poll(ctx, i, 0)
		w.running.Go(func() {
			for err == nil {
				last := index
				if index, err = poll(ctx, i, last); err == nil && index != last {
					w.changes.Add(1)
				}
			}
			if ctx.Err() == nil {
				w.failed.Add(1)
			}
		})
	}
	return w
}

func (w *watchers) end() {
	w.stop()
	w.running.Wait()
}

// await reports false if so many changes have not been seen within the time.
func (w *watchers) await(ctx context.Context, changes int64, within time.Duration) bool {
	for end := time.Now().Add(within); w.changes.Load() < changes; {
		if time.Now().After(end) || sleep(ctx, 5*time.Millisecond) != nil {
			return false
		}
	}
	return true
}

// differentPolls watches as many variables as there are watchers, on one Nomad server.
func differentPolls(ctx context.Context, s *settings, config *httpapi.Config) ([]figure, error) {
	cluster, err := localcluster.Start(ctx, localcluster.Config{Binary: s.nomad, Extra: telemetry})
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	writer, err := nomad.New(nomad.Config{Client: client.Config{Servers: cluster.Addrs()}})
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	put := func(i int) error {
		variable := nomad.Variable{Path: fmt.Sprint("v/", i), Items: map[string]string{"at": time.Now().String()}}
		_, err := writer.ApplyVariable(ctx, nomad.VariableApplyRequest{Op: nomad.VariableSet, Variable: variable})
		return err
	}
	for end := time.Now().Add(time.Minute); put(0) != nil && time.Now().Before(end) && sleep(ctx, 100*time.Millisecond) == nil; { //nolint:revive // until its keyring is ready
	}
	for i := range s.clients {
		if err := put(i); err != nil {
			return nil, err
		}
	}
	web, release, err := httpClient(config)
	defer release()
	official, errClient := api.NewClient(&api.Config{Address: cluster.URLs()[0], HttpClient: web})
	if err := errors.Join(err, errClient); err != nil {
		return nil, err
	}

	w := startWatchers(ctx, s.clients, func(ctx context.Context, i int, index uint64) (uint64, error) {
		_, meta, err := official.Variables().Read(fmt.Sprint("v/", i), (&api.QueryOptions{WaitIndex: index}).WithContext(ctx))
		if err != nil {
			return 0, err
		}
		return meta.LastIndex, nil
	})
	defer w.end()
	window := 30 * s.round
	cpu, err := cpuOf(ctx, cluster, func() error { return sleep(ctx, window) })
	changed := min(s.clients, 50)
	for i := 0; i < changed && err == nil; i++ {
		err = put(i * s.clients / changed)
	}
	written, seenAfter := time.Now(), "never"
	if w.await(ctx, int64(changed), 2*window) {
		seenAfter = number(time.Since(written).Seconds())
	}
	title := count(s.clients) + " polls of different variables on Nomad: "
	return []figure{
		{title + "watchers that failed", count(int(w.failed.Load()))},
		{title + fmt.Sprintf("until %d changes are all seen (s)", changed), seenAfter},
		{title + "server CPU while nothing changes (cores)", number(cpu.Seconds() / window.Seconds())},
	}, err
}
