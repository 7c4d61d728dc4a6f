package server_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/observe"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

type (
	keyRequest struct {
		query.Options
		Key string
	}
	keyReply struct {
		query.Meta
		Value countedText
	}
)

var getKey = rpc.Query[keyRequest, keyReply]("Test.Key")

// countedText counts its encodings.
type countedText struct {
	text      string
	encodings *atomic.Int32
}

func (c countedText) MarshalBinary() ([]byte, error) {
	if c.encodings != nil {
		c.encodings.Add(1)
	}
	return []byte(c.text), nil
}

func (c *countedText) UnmarshalBinary(b []byte) error {
	c.text = string(b)
	return nil
}

// keyed serves every key at one index, with the key and a suffix for its value.
type keyed struct {
	*server.Topics[string]
	t                *testing.T
	client           *client.Client
	index            atomic.Uint64
	suffix           string
	reads, encodings atomic.Int32
	beforeRead       atomic.Pointer[func(context.Context) error] // runs once
}

func withTopics(t *testing.T, test func(*testing.T, *keyed)) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		k := &keyed{t: t, client: f.client()}
		k.index.Store(2)
		keyOf := func(_ context.Context, req *keyRequest) (string, error) {
			if req.Key == "secret" {
				return "", rpc.ErrPermissionDenied
			}
			return req.Key, nil
		}
		k.Topics = server.HandleTopics(f.Server, getKey, keyOf, func(ctx context.Context, key string) (*keyReply, error) {
			k.reads.Add(1)
			if before := k.beforeRead.Swap(nil); before != nil {
				if err := (*before)(ctx); err != nil {
					return nil, err
				}
			}
			return &keyReply{query.Meta{Index: k.index.Load()}, countedText{key + k.suffix, &k.encodings}}, nil
		})
		test(t, k)
	})
}

// park returns a function that waits for the polls, and counts their values and errors.
func (k *keyed) park(key string, polls int) func() map[string]int {
	var running sync.WaitGroup
	var mu sync.Mutex
	got := map[string]int{}
	for range polls {
		running.Go(func() {
			reply, err := client.Call(k.t.Context(), k.client, getKey, keyRequest{query.Options{MinQueryIndex: 2, MaxQueryTime: time.Minute}, key})
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				got["error"]++
			} else {
				got[reply.Value.text]++
			}
		})
	}
	synctest.Wait()
	k.reads.Store(0)
	return func() map[string]int {
		running.Wait()
		return got
	}
}

func TestAWakeReadsAndEncodesOnceAndOnlyForItsKey(t *testing.T) {
	for _, suffix := range []string{"", strings.Repeat("x", 600<<10)} {
		withTopics(t, func(t *testing.T, k *keyed) {
			k.suffix = suffix
			a, b, start := k.park("a", 20), k.park("b", 20), time.Now()

			k.index.Store(3)
			k.Wake("a")
			assert.Equal(t, 20, a()["a"+suffix])
			assert.EqualValues(t, 1, k.reads.Load())
			assert.EqualValues(t, 1, k.encodings.Load())

			k.WakeAll()
			assert.Equal(t, 20, b()["b"+suffix])
			assert.EqualValues(t, 2, k.encodings.Load())
			assert.Zero(t, time.Since(start))
		})
	}
}

func TestLatePollsShareOneEncodingUntilTheNextWake(t *testing.T) {
	withTopics(t, func(t *testing.T, k *keyed) {
		k.index.Store(3)
		assert.Equal(t, map[string]int{"a": 20}, k.park("a", 20)())
		assert.Equal(t, map[string]int{"a": 20}, k.park("a", 20)())
		time.Sleep(30 * time.Second)
		assert.Equal(t, map[string]int{"a": 20}, k.park("a", 20)())
		assert.EqualValues(t, 1, k.encodings.Load())

		k.suffix = "+"
		k.Wake("a")
		assert.Equal(t, map[string]int{"a+": 20}, k.park("a", 20)())

		k.suffix = "++"
		k.index.Store(4)
		assert.Equal(t, map[string]int{"a++": 20}, k.park("a", 20)(), "a change whose wake is yet to come")
	})
}

func TestAPollIsAnsweredByAReadThatBeganAfterItCame(t *testing.T) {
	withTopics(t, func(t *testing.T, k *keyed) {
		k.index.Store(3)
		k.beforeRead.Store(new(func(ctx context.Context) error { time.Sleep(time.Second / 2); return ctx.Err() }))
		first := k.park("a", 1)
		later := k.park("a", 20)
		first()
		later()
		assert.EqualValues(t, 1, k.reads.Load(), "they share a read, but not the one that was running")
	})
}

func TestAWakeWithNoChangeEndsNoPoll(t *testing.T) {
	withTopics(t, func(t *testing.T, k *keyed) {
		polls, start := k.park("a", 5), time.Now()
		k.Wake("a")
		time.Sleep(time.Second)
		assert.Zero(t, k.encodings.Load())

		k.index.Store(3)
		k.Wake("a")
		assert.Equal(t, map[string]int{"a": 5}, polls())
		assert.Equal(t, time.Second, time.Since(start))
	})
}

func TestATopicsPollReturnsAtItsDeadline(t *testing.T) {
	withTopics(t, func(t *testing.T, k *keyed) {
		start := time.Now()
		assert.Equal(t, map[string]int{"a": 5}, k.park("a", 5)())
		assert.InDelta(t, time.Minute+25*time.Millisecond, time.Since(start), float64(25*time.Millisecond))
	})
}

func TestAReadSeesAWriteWhoseWakeIsYetToCome(t *testing.T) {
	withTopics(t, func(t *testing.T, k *keyed) {
		polls := k.park("a", 2)
		k.Wake("a")
		synctest.Wait()
		k.index.Store(3)

		reply, err := client.Call(t.Context(), k.client, getKey, keyRequest{Key: "a"})
		require.NoError(t, err)
		assert.EqualValues(t, 3, reply.Index)
		k.Wake("a")
		polls()
	})
}

func TestASharedReadThatFailsIsNotShared(t *testing.T) {
	for failed, fault := range []func(context.Context) error{
		func(context.Context) error { return errors.New("this caller has left") },
		func(context.Context) error { panic("in read") },
	} {
		withTopics(t, func(t *testing.T, k *keyed) {
			polls := k.park("a", 5)
			k.beforeRead.Store(&fault)
			k.index.Store(3)
			k.Wake("a")
			assert.Equal(t, 5-failed, polls()["a"])
		})
	}
}

func TestTopicsPassOnARefusalAndNeedAnIndex(t *testing.T) {
	withTopics(t, func(t *testing.T, k *keyed) {
		_, err := client.Call(t.Context(), k.client, getKey, keyRequest{Key: "secret"})
		assert.ErrorIs(t, err, rpc.ErrPermissionDenied)
		k.index.Store(0)
		_, err = client.Call(t.Context(), k.client, getKey, keyRequest{Key: "a"})
		assert.ErrorContains(t, err, "has no Index")
	})
}

func TestTopicsForgetAKeyThatNobodyAsksFor(t *testing.T) {
	withTopics(t, func(t *testing.T, k *keyed) {
		before := observe.LiveBytes()
		for i := range 200 {
			_, err := client.Call(t.Context(), k.client, getKey, keyRequest{Key: strings.Repeat("k", 50_000+i)})
			require.NoError(t, err)
		}
		time.Sleep(7 * time.Minute)
		assert.Less(t, observe.LiveBytes()-before, int64(3<<20))
	})
}

func TestATopicsKeyIsCountedWholeAndMustEqualItself(t *testing.T) {
	type key struct {
		first, second string
		weight        float64
	}
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		server.HandleTopics(f.Server, getKey, func(_ context.Context, req *keyRequest) (key, error) {
			weight, err := strconv.ParseFloat(req.Key, 64)
			return key{strings.Repeat("a", 1<<20), strings.Repeat("b", 3<<20), weight}, err
		}, func(context.Context, key) (*keyReply, error) { return &keyReply{Meta: query.Meta{Index: 2}}, nil })
		c, before := f.client(), observe.LiveBytes()
		for i := range 40 {
			_, err := client.Call(t.Context(), c, getKey, keyRequest{query.Options{MinQueryIndex: 1}, strconv.Itoa(i)})
			require.NoError(t, err)
		}
		assert.Less(t, observe.LiveBytes()-before, int64(70<<20))

		_, err := client.Call(t.Context(), c, getKey, keyRequest{Key: "NaN"})
		assert.ErrorIs(t, err, rpc.ErrInvalid)
	})
}
