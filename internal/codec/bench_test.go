package codec

import (
	"bufio"
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/stretchr/testify/require"
)

// race times ours and go-msgpack's in turns of about 10 ms, so that both meet
// the same load on the machine, and reports each and their ratio.
func race(b *testing.B, ours, library func() error) {
	run := func(f func() error, times int) time.Duration {
		start := time.Now()
		for range times {
			if err := f(); err != nil {
				b.Fatal(err)
			}
		}
		return time.Since(start)
	}
	turn := 1
	for run(library, turn) < 10*time.Millisecond {
		turn *= 2
	}
	var ourTime, libraryTime time.Duration
	for b.Loop() {
		ourTime += run(ours, turn)
		libraryTime += run(library, turn)
	}
	b.ReportMetric(float64(ourTime)/float64(b.N*turn), "ns/op")
	b.ReportMetric(float64(libraryTime)/float64(b.N*turn), "library-ns/op")
	b.ReportMetric(float64(libraryTime)/float64(ourTime), "times-as-fast")
	b.ReportMetric(testing.AllocsPerRun(1, func() { run(ours, 1) }), "allocs")
	b.ReportMetric(testing.AllocsPerRun(1, func() { run(library, 1) }), "library-allocs")
}

// raceDecode has go-msgpack read as net-rpc-msgpackrpc does: with one decoder on a buffered stream.
func raceDecode[T any](wire []byte) func(*testing.B) {
	return func(b *testing.B) {
		var source bytes.Reader
		d := msgpack.NewDecoder(bufio.NewReader(&source), newHandle())
		race(b, func() error {
			return scanAndDecode(wire, new(T))
		}, func() error {
			source.Reset(wire)
			return d.Decode(new(T))
		})
	}
}

func raceAppend[T any](v *T) func(*testing.B) {
	return func(b *testing.B) {
		var ours []byte
		var theirs bytes.Buffer
		w := bufio.NewWriter(&theirs)
		e := msgpack.NewEncoder(w, newHandle())
		race(b, func() (err error) {
			ours, err = Append(ours[:0], v)
			return err
		}, func() error {
			theirs.Reset()
			if err := e.Encode(v); err != nil {
				return err
			}
			return w.Flush()
		})
	}
}

func BenchmarkDecode(b *testing.B) {
	jobs := encoded(b, sentJobs(10_000))
	b.Run("request", raceDecode[listRequest](encoded(b, &someRequest)))
	b.Run("1_job", raceDecode[jobList[job]](encoded(b, sentJobs(1))))
	b.Run("10000_jobs", raceDecode[jobList[job]](jobs))
	b.Run("10000_jobs_every_field", raceDecode[jobList[*sentJob]](jobs))
	b.Run("10000_jobs_untyped", raceDecode[any](jobs))
	b.Run("10000_allocations", raceDecode[allocList[alloc]](encoded(b, sentAllocs(10_000))))
}

func BenchmarkAppend(b *testing.B) {
	b.Run("request", raceAppend(&someRequest))
	b.Run("10000_jobs", raceAppend(sentJobs(10_000)))
}

// BenchmarkLarge shows that time and memory are linear. The bytes arrive 64 KiB at a time.
func BenchmarkLarge(b *testing.B) {
	rowBytes := len(encoded(b, sentJobs(1000))) / 1000
	for _, mb := range []int{10, 100} {
		size := mb * 1e6
		b.Run(fmt.Sprintf("rows/%dMB", mb), func(b *testing.B) {
			benchLarge[jobList[job]](b, encoded(b, sentJobs(size/rowBytes)))
		})
		blob := encoded(b, new(strings.Repeat("x", size)))
		b.Run(fmt.Sprintf("bytes/%dMB", mb), func(b *testing.B) { benchLarge[[]byte](b, blob) })
		b.Run(fmt.Sprintf("string/%dMB", mb), func(b *testing.B) { benchLarge[string](b, blob) })
	}
}

func benchLarge[T any](b *testing.B, wire []byte) {
	b.SetBytes(int64(len(wire)))
	b.ReportAllocs()
	for b.Loop() {
		v, _, err := scanInSteps(wire, 64<<10, maxLen)
		require.NoError(b, err)
		require.NoError(b, Decode(v, new(T)))
	}
}

// BenchmarkRefusal times the refusal of 10 MB that would decode to too much,
// from when its last byte has been scanned.
func BenchmarkRefusal(b *testing.B) {
	b.Run("nils_into_structs", benchRefusal[[]wide]("\xc0"))
	b.Run("empty_maps_into_pointers", benchRefusal[[]*wide]("\x80"))
	b.Run("only_just_too_much", benchRefusal[[]*struct{ A, B, C, D int }]("\x80"))
}

func benchRefusal[T any](element string) func(*testing.B) {
	return func(b *testing.B) {
		v, _, err := scanInSteps(arrayOf(1e7, element), 64<<10, maxLen)
		require.NoError(b, err)
		b.ReportAllocs()
		for b.Loop() {
			require.ErrorIs(b, Decode(v, new(T)), ErrTooLarge)
		}
	}
}
