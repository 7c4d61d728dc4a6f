package transport

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/liveness"
	"github.com/punctual/punctual/internal/rig/observe"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/rpc"
)

// Reads that block in yamux spin while its session shuts down, and can stall the
// process for seconds. How long is chance; that none blocks there is not.
func TestNoParkedCallIsInsideYamux(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		c := connect(t, keepAlive, func(p peer) { p.serve(func(f frame, _ []byte) { p.acknowledge(f) }) })
		var calls sync.WaitGroup
		for range 100 {
			calls.Go(func() { _, _ = call(t.Context(), c, 1) })
		}
		synctest.Wait()

		stacks := make([]byte, 4<<20)
		stacks = stacks[:runtime.Stack(stacks, true)]
		assert.Contains(t, string(stacks), "transport.(*Exchange).Receive")
		assert.NotContains(t, string(stacks), "yamux.(*Stream)")
		c.Close(rpc.ErrClosed)
		calls.Wait()
	})
}

func TestLosingAConnectionReleasesItsCallsEveryTime(t *testing.T) {
	for parked, rounds := range map[int]int{100: 200, 10_000: 2} {
		var took []time.Duration
		for range rounds {
			lost := make(chan time.Time, 1)
			c := connect(t, time.Minute, func(p peer) {
				requests := 0
				p.serve(func(f frame, _ []byte) {
					if p.acknowledge(f); f.hasBody() {
						if requests++; requests == parked {
							lost <- time.Now()
							p.Close()
						}
					}
				})
			})
			var calls sync.WaitGroup
			for range parked {
				calls.Go(func() {
					_, err := call(t.Context(), c, 1)
					assert.ErrorIs(t, err, route.ErrLost)
				})
			}
			calls.Wait()
			took = append(took, time.Since(<-lost))
		}
		t.Logf("%d calls: the slowest of %d releases took %v", parked, rounds, slices.Max(took))
		assert.Less(t, slices.Max(took), 3*time.Second)
	}
}

func TestAStalledConnectionHoldsNoCallerAndFewBytes(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		c := connect(t, keepAlive, func(peer) { <-t.Context().Done() }) // it reads nothing
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		var sent atomic.Int32
		var calls sync.WaitGroup
		for range 400 {
			calls.Go(func() {
				wasSent, err := call(ctx, c, 300<<10)
				assert.ErrorIs(t, err, context.DeadlineExceeded)
				if wasSent {
					sent.Add(1)
				}
			})
		}
		calls.Wait()

		assert.Equal(t, time.Second, time.Since(start))
		assert.EqualValues(t, maxOpens, sent.Load(), "the rest can prove that they were not sent")
		assert.Less(t, c.out.backlog.Load(), int64(maxOpens*chunkSize+2*backlogLimit))
	})
}

func TestASessionThatAcknowledgesNoOpensIsDead(t *testing.T) {
	for acknowledges, want := range map[bool]error{true: nil, false: route.ErrLost} {
		wiretest.Bubble(t, func(t *testing.T) {
			c := connect(t, keepAlive, func(p peer) {
				p.serve(func(f frame, _ []byte) {
					if acknowledges {
						p.acknowledge(f)
					}
				})
			})
			for range 1000 {
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
				_, _ = call(ctx, c, 1)
				cancel()
			}
			assert.ErrorIs(t, c.Err(), want)
		})
	}
}

func TestNoStreamIsOpenedAndLeftEmpty(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		firstBytes := map[uint32][]byte{}
		c := connect(t, keepAlive, func(p peer) {
			p.serve(func(f frame, body []byte) {
				if p.acknowledge(f); f.stream != 0 && firstBytes[f.stream] == nil {
					firstBytes[f.stream] = body
				}
			})
		})
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		for range 100 {
			_, _ = call(cancelled, c, 1)
			var unsent Exchange
			require.NoError(t, unsent.Begin(t.Context(), c, liveness.Read, time.Time{}, &liveness.Wait{Until: time.Now().Add(time.Hour), Limit: time.Time{}}))
			unsent.End()
		}
		synctest.Wait()

		assert.Len(t, firstBytes, 100)
		for _, body := range firstBytes {
			require.NotEmpty(t, body)
			assert.EqualValues(t, 0x01, body[0])
		}
	})
}

func TestFloodsOfPingsAndStreamsCostNothingLasting(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		var flood []byte
		for i := range uint32(10_000) {
			flood = frame{kind: kindPing, flags: flagSYN, length: i}.append(flood)
			flood = append(frame{kind: kindData, flags: flagSYN, stream: 2 * i, length: 1}.append(flood), 0)
		}
		goroutines, memory := runtime.NumGoroutine(), observe.LiveBytes()
		var first frame
		c := connect(t, keepAlive, func(p peer) {
			first, _, _ = p.read()
			for range 200 { // and it reads none of the answers
				_, _ = p.Write(flood)
			}
			<-t.Context().Done()
		})
		synctest.Wait()

		assert.Equal(t, frame{kind: kindGoAway}, first)
		assert.NoError(t, c.Err())
		assert.Zero(t, c.session.NumStreams())
		assert.Less(t, runtime.NumGoroutine()-goroutines, 10)
		assert.Less(t, observe.LiveBytes()-memory, int64(2<<20))
	})
}

func TestThePeersPingsAreAnswered(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		answered := 0
		connect(t, keepAlive, func(p peer) {
			go p.serve(func(f frame, _ []byte) {
				if f == (frame{kind: kindPing, flags: flagACK, length: 7}) {
					answered++
				}
			})
			for range 1000 {
				p.send(frame{kind: kindPing, flags: flagSYN, length: 7})
				time.Sleep(100 * time.Millisecond)
			}
		})
		time.Sleep(101 * time.Second)
		synctest.Wait()
		assert.Equal(t, 1000, answered)
	})
}

func TestFramesThatBreakTheRulesEndTheConnectionAtOnce(t *testing.T) {
	for name, bad := range map[string]frame{
		"another version":         {version: 1},
		"an unknown kind":         {kind: 9},
		"more than a window":      {kind: kindData, stream: 1, length: replyWindow + 1},
		"a window that overflows": {kind: kindWindow, stream: 1, length: 1<<32 - 1},
		"an open of our stream":   {kind: kindWindow, flags: flagSYN, stream: 1},
	} {
		t.Run(name, func(t *testing.T) {
			wiretest.Bubble(t, func(t *testing.T) {
				c := connect(t, keepAlive, func(p peer) {
					p.serve(func(f frame, _ []byte) {
						if f.hasBody() {
							_, _ = p.Write(bad.append(nil))
						}
					})
				})
				start := time.Now()
				_, err := call(t.Context(), c, 1)
				assert.ErrorIs(t, err, route.ErrLost)
				assert.ErrorIs(t, err, rpc.ErrMalformed)
				assert.Zero(t, time.Since(start))
			})
		})
	}
}

func TestAReplyIsWholeHoweverItsBytesAreCut(t *testing.T) {
	reply := emptyReply()
	wire := append(frame{kind: kindData, flags: flagACK | flagFIN, stream: 1, length: uint32(len(reply))}.append(nil), reply...)
	for size := 1; size <= len(wire); size++ {
		wiretest.Bubble(t, func(t *testing.T) {
			c := connect(t, keepAlive, func(p peer) {
				p.serve(func(f frame, _ []byte) {
					if f.hasBody() {
						for piece := range slices.Chunk(wire, size) {
							_, _ = p.Write(piece)
						}
						p.Close() // a reply that came before the end still counts
					}
				})
			})
			_, err := call(t.Context(), c, 1)
			assert.NoError(t, err, "in pieces of %d", size)
		})
	}
}

func TestFramesThatAreReadyShareOneWrite(t *testing.T) {
	wiretest.Bubble(t, func(t *testing.T) {
		var sizes []int
		c := connect(t, keepAlive, func(p peer) {
			time.Sleep(time.Millisecond) // the first write is stuck meanwhile
			for buf := make([]byte, 1<<20); ; {
				n, err := p.Read(buf)
				if err != nil {
					return
				}
				sizes = append(sizes, n)
			}
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for range 50 {
			go call(ctx, c, 100) //nolint:errcheck // nobody answers
		}
		time.Sleep(2 * time.Millisecond)
		synctest.Wait()

		require.LessOrEqual(t, len(sizes), 2)
		total := 0
		for _, size := range sizes {
			total += size
		}
		assert.Greater(t, total, 50*100)
	})
}

func TestAStreamThatIsResetBeforeItsAcknowledgementWasNotSent(t *testing.T) {
	for acknowledges, sent := range map[bool]bool{false: false, true: true} {
		wiretest.Bubble(t, func(t *testing.T) {
			c := connect(t, keepAlive, func(p peer) {
				p.serve(func(f frame, _ []byte) {
					if acknowledges {
						p.acknowledge(f)
					}
					if f.hasBody() {
						p.send(frame{kind: kindWindow, flags: flagRST, stream: f.stream})
					}
				})
			})
			for range 2 * maxOpens {
				got, err := call(t.Context(), c, 1)
				require.ErrorIs(t, err, route.ErrStreamEnded)
				require.Equal(t, sent, got)
			}
			assert.Equal(t, map[bool]int{false: minOpens, true: maxOpens}[acknowledges], c.caller.opens.Free())

			c.Enter() // keeps the supervisor at work
			time.Sleep(withheldFor + keepAlive)
			assert.Equal(t, maxOpens, c.caller.opens.Free(), "a refusal is forgotten")
		})
	}
}
