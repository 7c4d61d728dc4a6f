package nomad_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

const heartbeat = 30 * time.Second

type eventFrame struct {
	Index  uint64
	Events []nomad.Event
}

// broker serves a log of frames as Nomad does.
type broker struct {
	*clustertest.Cluster
	log    *clustertest.Table[[]eventFrame]
	client *nomad.Client

	evicted atomic.Int64 // how many of the oldest frames a new stream cannot have
	pace    time.Duration

	// namespaces, if set, makes "*" stand for those that exist when a stream opens, as since Nomad 1.9.6.
	namespaces *clustertest.Table[[]namespace]
}

func startBroker(t *testing.T, pace time.Duration) *broker {
	b := &broker{Cluster: clustertest.New(t, clustertest.Config{}), pace: pace}
	b.log = clustertest.NewTable[[]eventFrame](b.Cluster, nil)
	clustertest.HandleStream(b.Cluster, nomad.EventStream, b.stream)
	clustertest.HandleQuery(b.log, nomad.JobGet, func(_ []eventFrame, req *nomad.JobRequest) (*nomad.JobReply, error) {
		if req.AuthToken == "bad" {
			return nil, errors.New("Permission denied")
		}
		return &nomad.JobReply{}, nil
	})
	b.client = connect(t, nomad.Config{Client: b.ClientConfig()})
	return b
}

func (b *broker) stream(ctx context.Context, req *nomad.EventStreamRequest, send func(*nomad.EventFrame) error) error {
	if req.AuthToken == "bad" || req.AuthToken == "one namespace" && req.Namespace == nomad.AllNamespaces {
		return send(&nomad.EventFrame{Error: &nomad.EventFailure{Message: "Permission denied"}})
	}
	uncovered := b.uncoveredFromNow(ctx)
	frames := make(chan eventFrame)
	var feeder sync.WaitGroup
	defer feeder.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	feeder.Go(func() { b.feed(ctx, req.Index, frames) })

	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for data := []byte("{}"); ; {
		if !bytes.HasSuffix(data, []byte(`"Events":[]}`)) {
			if err := send(&nomad.EventFrame{Event: &nomad.EventData{Data: data}}); err != nil {
				return err
			}
		}
		select {
		case frame := <-frames:
			frame.Events = slices.DeleteFunc(frame.Events, uncovered)
			data, _ = json.Marshal(frame)
		case <-ticker.C:
			data = []byte("{}")
		case <-ctx.Done():
			return nil
		}
	}
}

// feed starts at index, or at the nearest frame that the server holds.
func (b *broker) feed(ctx context.Context, index uint64, frames chan<- eventFrame) {
	next := -1
	for _, log := range b.log.Follow(ctx) {
		if next < 0 {
			if next = slices.IndexFunc(log, func(f eventFrame) bool { return f.Index >= index }); next < 0 {
				next = len(log) - 1
			}
			next = max(next, int(b.evicted.Load()))
		}
		for ; next < len(log); next++ {
			// Servers need not agree on the order within a frame.
			frame := eventFrame{log[next].Index, slices.Clone(log[next].Events)}
			if slices.Index(b.Addrs(), clustertest.ServerOf(ctx))%2 == 1 {
				slices.Reverse(frame.Events)
			}
			time.Sleep(b.pace)
			select {
			case frames <- frame:
			case <-ctx.Done():
				return
			}
		}
	}
}

// publish commits one index, with a frame for each list of keys.
func (b *broker) publish(frames ...string) uint64 {
	return b.log.Update(func(log []eventFrame, index uint64) []eventFrame {
		log = slices.Clone(log)
		for _, keys := range frames {
			frame := eventFrame{Index: index}
			for key := range strings.FieldsSeq(keys) {
				frame.Events = append(frame.Events, nomad.Event{Topic: nomad.TopicJob, Key: key, Index: index})
			}
			log = append(log, frame)
		}
		return log
	})
}

// serving returns the server that has the stream.
func (b *broker) serving() string {
	requests := b.Requests(nomad.EventStream)
	return requests[len(requests)-1].Server
}

func (b *broker) subscribe(t *testing.T, selector nomad.EventSelector) *transcript {
	selector.Topics = map[nomad.Topic][]string{nomad.TopicJob: nil}
	return transcribe(t, b.client.Events(t.Context(), selector), eventLine)
}

func eventLine(event nomad.Event, err error) string {
	switch {
	case errors.Is(err, nomad.ErrEventGap):
		return "GAP"
	case errors.Is(err, rpc.ErrPermissionDenied):
		return "DENIED"
	case err != nil:
		return "ERROR"
	}
	return event.Key
}

func TestEventsResumeInTheMiddleOfAnIndex(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBroker(t, time.Second)
		b.publish("a", "b c", "a", "d")
		b.publish("e")
		got := b.subscribe(t, nomad.EventSelector{})
		require.ElementsMatch(t, []string{"a", "b", "c"}, got.after(2500*time.Millisecond))

		b.Kill(b.serving())

		assert.Equal(t, []string{"a", "d", "e"}, got.after(time.Hour))
	})
}

func TestEventsWaitForAServerThatIsBehind(t *testing.T) {
	for lag, want := range map[time.Duration][]string{3 * heartbeat: nil, 5 * heartbeat: {"GAP"}} {
		t.Run(lag.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := startBroker(t, 0)
				b.publish("a")
				got := b.subscribe(t, nomad.EventSelector{})
				require.Equal(t, []string{"a"}, got.after(time.Second))
				first := b.serving()
				b.Lag(slices.DeleteFunc(b.Addrs(), func(addr string) bool { return addr == first })...)
				b.publish("b")
				b.publish("c")
				require.Equal(t, []string{"b", "c"}, got.after(time.Second))

				b.Kill(first)
				b.publish("d")

				assert.Equal(t, want, got.after(lag))
				b.Heal()
				assert.Equal(t, []string{"d"}, got.after(time.Hour))
			})
		})
	}
}

func TestEventsReportAGapOnlyWithoutProof(t *testing.T) {
	for name, test := range map[string]struct {
		evicted int64
		want    []string
	}{
		"the last event is still held": {1, []string{"c", "d"}},
		"it is gone":                   {2, []string{"GAP", "c", "d"}},
		"events are lost":              {3, []string{"GAP", "d"}},
		"no event is left to show it":  {4, []string{"GAP"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := startBroker(t, 0)
				b.publish("a")
				b.publish("b")
				got := b.subscribe(t, nomad.EventSelector{})
				require.Equal(t, []string{"a", "b"}, got.after(time.Second))

				b.Kill()
				b.publish("c")
				b.publish("d")
				b.evicted.Store(test.evicted)
				b.Restart()

				assert.Equal(t, test.want, got.after(heartbeat+5*time.Second))
				assert.Empty(t, got.after(time.Hour), "a gap is reported once")
			})
		})
	}
}

func TestEventsReportAGapWhenCutOffBeforeTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBroker(t, 0)
		got := b.subscribe(t, nomad.EventSelector{})
		require.Empty(t, got.after(time.Hour))

		b.Kill()
		b.publish("lost")
		b.publish("a")
		b.evicted.Store(1)
		b.Restart()

		assert.Equal(t, []string{"GAP", "a"}, got.after(time.Minute))
	})
}

func TestEventsStartAfterAnIndex(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBroker(t, 0)
		b.publish("a")
		after := b.publish("b", "c")
		b.publish("d")
		assert.Equal(t, []string{"d"}, b.subscribe(t, nomad.EventSelector{After: after}).after(time.Hour))
		assert.Equal(t, []string{"GAP", "d"}, b.subscribe(t, nomad.EventSelector{After: 9000}).after(time.Hour), "another cluster's index")

		b.evicted.Store(3)
		assert.Equal(t, []string{"GAP", "d"}, b.subscribe(t, nomad.EventSelector{After: after}).after(time.Hour))
	})
}

func TestEventsFollowARebuiltCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBroker(t, 0)
		backup := b.Snapshot()
		b.SkipTo(9000)
		b.publish("old")
		got := b.subscribe(t, nomad.EventSelector{})
		require.Equal(t, []string{"old"}, got.after(time.Second))

		b.Rebuild(backup)
		time.Sleep(5 * time.Second)
		b.publish("a")
		b.publish("b")

		assert.Equal(t, []string{"GAP", "a", "b"}, got.after(time.Hour))
	})
}

func TestEventsCheckADenialWithTheLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := startBroker(t, 0)
		b.publish("a")
		b.DenyStale()
		time.AfterFunc(2*time.Second, func() { b.Heal() })
		assert.Equal(t, []string{"a"}, b.subscribe(t, nomad.EventSelector{}).after(time.Minute))

		refused := b.subscribe(t, nomad.EventSelector{Scope: nomad.Scope{AuthToken: "bad"}})
		assert.Equal(t, []string{"DENIED"}, refused.after(10*time.Millisecond))
	})
}

func TestEventsEndLikeAWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startBroker(t, 0).client
		endsLikeAWatch(t, c, func(ctx context.Context) iter.Seq2[nomad.Event, error] { return c.Events(ctx, nomad.EventSelector{}) })
	})
}

func TestEventsReportAFrameThatCannotBeRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := clustertest.New(t, clustertest.Config{})
		clustertest.HandleStream(cluster, nomad.EventStream, func(ctx context.Context, _ *nomad.EventStreamRequest, send func(*nomad.EventFrame) error) error {
			for _, data := range []string{`{"Index":`, `{"Index":5,"Events":[{"Key":"a","Payload":7}]}`} {
				_ = send(&nomad.EventFrame{Event: &nomad.EventData{Data: []byte(data)}})
			}
			<-ctx.Done()
			return nil
		})
		var errs []error
		for event, err := range connect(t, nomad.Config{Client: cluster.ClientConfig()}).Events(t.Context(), nomad.EventSelector{}) {
			if errs = append(errs, err); err == nil {
				_, err = event.Object()
				assert.ErrorIs(t, err, rpc.ErrMalformed)
				break
			}
		}
		require.Len(t, errs, 2)
		assert.ErrorIs(t, errs[0], nomad.ErrEventGap)
		assert.ErrorIs(t, errs[0], rpc.ErrMalformed)
	})
}

func TestEachEventComesOnceUnderRandomFaults(t *testing.T) {
	for seed := range uint64(15) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 0))
				b := startBroker(t, 100*time.Millisecond)
				want := []string{"first"}
				b.publish("first")
				got := b.subscribe(t, nomad.EventSelector{})
				time.Sleep(time.Second)

				for step := range 40 {
					frames := make([]string, 1+random.IntN(3))
					for i := range frames {
						frames[i] = fmt.Sprintf("%d.%d %d.%d", step, random.IntN(3), step, random.IntN(3))
						want = append(want, strings.Fields(frames[i])...)
					}
					b.publish(frames...)
					time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
					switch addr := b.Addrs()[random.IntN(3)]; random.IntN(5) {
					case 0:
						b.Restart(b.serving())
					case 1:
						b.Lag(addr)
					case 2:
						b.Heal(addr)
					}
				}
				b.Heal()

				lines := slices.DeleteFunc(got.after(time.Minute), func(line string) bool { return line == "ERROR" })
				assert.ElementsMatch(t, want, lines)
			})
		})
	}
}
