package interop_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
)

// timeToStop is the least notice that a holder needs before its rival begins.
const timeToStop = time.Second

var holderJobs = []job{
	holderJob("Lock", holdLock(0), true),
	holderJob("Semaphore", holdSemaphore, true),
	holderJob("election by hand", holdByHand, true),
	// Its retries take 6 s in any way, which only the lock delay covers. A rebuild has no such delay, so it gets no rival.
	holderJob("Lock with MonitorRetries", holdLock(3), false),
	{"RenewPeriodic", renewPeriodically},
}

// A hold waits until it has key, and returns a channel that is closed when it learns of the loss.
// It has no channel if ctx ended first. The session has the name that it is given, and is renewed until ctx ends.
type hold func(ctx context.Context, client *consul.Client, key, session string) (lost <-chan struct{}, err error)

// holderJob is wrong if it is told of a loss too late, and has failed if it gives up what it has not lost.
// Its rival is a plain client of a server.
func holderJob(name string, acquire hold, hasRival bool) job {
	return job{name, func(t *testing.T, w *worker) func() verdict {
		client, server := w.client(t), w.consul(t, w.spare.URL, plain)
		return func() verdict {
			var rival sync.WaitGroup
			ctx, stop := context.WithCancel(w.ctx)
			defer rival.Wait()
			defer stop()
			lost, err := acquire(ctx, client, w.key, w.key)
			if lost == nil {
				return failed.because("it never held it: %v", err)
			}
			taken := make(chan struct{})
			if hasRival {
				rival.Go(func() {
					for ; ctx.Err() == nil; w.pause(250 * time.Millisecond) {
						if held, _ := acquire(ctx, server, w.key, "rival"); held != nil {
							close(taken)
							return
						}
					}
				})
			}
			w.ready()
			return w.judgeHolder(server, lost, taken)
		}
	}}
}

func (w *worker) judgeHolder(server *consul.Client, lost, taken <-chan struct{}) verdict {
	select {
	case <-lost:
		if w.pause(timeToStop); isClosed(taken) {
			return wrong.because("its rival began within %s of its being told", timeToStop)
		}
	case <-taken:
		return wrong.because("its rival began before it was told")
	case <-w.settled:
	case <-w.ctx.Done():
	}
	return w.judgeBelief(server, lost)
}

// judgeBelief waits until all has settled, and compares what a holder was told with whether its session lives.
func (w *worker) judgeBelief(server *consul.Client, lost <-chan struct{}) verdict {
	select {
	case <-w.settled:
	case <-w.ctx.Done():
	}
	told := isClosed(lost)
	sessions, _, err := server.Session().List(new(consul.QueryOptions).WithContext(w.ctx))
	if err != nil {
		return failed.because("listing the sessions: %v", err)
	}
	switch lives := slices.ContainsFunc(sessions, func(s *consul.SessionEntry) bool { return s.Name == w.key }); {
	case lives && told:
		return failed.because("it gave up, though its session lives")
	case !lives && !told:
		return wrong.because("its session has ended, and it was not told")
	default:
		return verdict{}
	}
}

// A rival looks whether it should stop only between polls.
const rivalWait = 2 * time.Second

func holdLock(retries int) hold {
	return func(ctx context.Context, client *consul.Client, key, session string) (<-chan struct{}, error) {
		lock, err := client.LockOpts(&consul.LockOptions{Key: key, SessionName: session, MonitorRetries: retries, LockWaitTime: rivalWait})
		if err != nil {
			return nil, err
		}
		lost, err := lock.Lock(ctx.Done())
		context.AfterFunc(ctx, func() { _ = lock.Unlock() }) // it may have been lost
		return lost, err
	}
}

func holdSemaphore(ctx context.Context, client *consul.Client, key, session string) (<-chan struct{}, error) {
	slot, err := client.SemaphoreOpts(&consul.SemaphoreOptions{Prefix: key, Limit: 1, SessionName: session, SemaphoreWaitTime: rivalWait})
	if err != nil {
		return nil, err
	}
	lost, err := slot.Acquire(ctx.Done())
	context.AfterFunc(ctx, func() { _ = slot.Release() }) // it may have been lost
	return lost, err
}

// holdByHand takes the key with no lock delay to speak of, polls it in the ordinary way, and steps down at any error.
func holdByHand(ctx context.Context, client *consul.Client, key, session string) (<-chan struct{}, error) {
	write := new(consul.WriteOptions).WithContext(ctx)
	id, _, err := client.Session().Create(&consul.SessionEntry{Name: session, LockDelay: time.Millisecond}, write)
	if err != nil {
		return nil, err
	}
	var index uint64
	poll := func() (holder string, err error) {
		pair, meta, err := client.KV().Get(key, (&consul.QueryOptions{WaitIndex: index}).WithContext(ctx))
		if err != nil || pair == nil {
			return "", err
		}
		index = meta.LastIndex
		return pair.Session, nil
	}
	for holder := ""; holder != id; {
		if holder == "" {
			_, _, err = client.KV().Acquire(&consul.KVPair{Key: key, Session: id}, write)
			index = 0
		}
		var errPoll error
		if holder, errPoll = poll(); err != nil || errPoll != nil {
			return nil, errors.Join(err, errPoll)
		}
	}
	lost := make(chan struct{})
	go func() {
		defer close(lost)
		for holder := id; holder == id; {
			holder, _ = poll() // none after an error
		}
	}()
	return lost, nil
}

// The session has no checks, so it lives for as long as it is renewed.
func renewPeriodically(t *testing.T, w *worker) func() verdict {
	sessions, server := w.client(t).Session(), w.consul(t, w.spare.URL, plain)
	return func() verdict {
		ctx, stop := context.WithCancel(w.ctx)
		defer stop()
		options := new(consul.WriteOptions).WithContext(ctx)
		id, _, err := sessions.CreateNoChecks(&consul.SessionEntry{Name: w.key, TTL: consul.DefaultLockSessionTTL}, options)
		if err != nil {
			return failed.because("it has no session: %v", err)
		}
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			_ = sessions.RenewPeriodic(consul.DefaultLockSessionTTL, id, options, nil) // that it returns is the news
		}()
		w.ready()
		return w.judgeBelief(server, ended)
	}
}
