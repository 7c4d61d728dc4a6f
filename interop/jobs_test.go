package interop_test

import (
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/punctual/punctual/rpc"
)

// A reader returns the version that it finds, or "" if there is none. It may block if index is not 0.
type reader func(index uint64) (version string, newIndex uint64, err error)

// watchJob is right if it sees each version within catchUp, and wrong if it is told that the data is missing or is older than before.
func watchJob(name string, open func(*testing.T, *worker) reader) job {
	return job{name, func(t *testing.T, w *worker) func() verdict {
		read := open(t, w)
		return func() verdict { return w.watch(read) }
	}}
}

// watch is the loop that Consul's manual asks for: it limits its rate, and starts again from index 0 after an error or a lower index.
func (w *worker) watch(read reader) verdict {
	var (
		seen    int
		index   uint64
		lastErr error
		late    bool
	)
	for pause := time.Duration(0); seen < lastVersion; {
		if !w.pause(pause) {
			return failed.because("it still has version %d; last error: %v", seen, lastErr)
		}
		text, next, err := read(index)
		if err != nil {
			if w.ctx.Err() == nil {
				lastErr = err
			}
			index, pause = 0, time.Second
			continue
		}
		if next < index {
			next = 0
		}
		index, pause = next, 250*time.Millisecond

		version, _ := strconv.Atoi(text) // 0 if it is missing
		switch {
		case text == "" && w.wiped() && seen < faultVersion:
			continue
		case version < seen:
			return wrong.because("it was given %q after version %d, with no error", text, seen)
		case version >= firstVersion:
			w.ready()
		}
		late = late || seen < faultVersion && isClosed(w.settled)
		seen = version
	}
	if late {
		return failed.because("it did not see the change within %s of the repair; last error: %v", catchUp, lastErr)
	}
	return verdict{}
}

// errExists is a creator's error for a key that is already there.
var errExists = errors.New("the key exists")

// A creator writes a key by check-and-set, so that a write that is sent twice fails the second time.
type creator func(key string) error

// createJob writes new keys. It is wrong if one is applied twice, or if what it is told of one is untrue, and right if its last succeeds.
func createJob(name string, open func(*testing.T, *worker) creator) job {
	return job{name, func(t *testing.T, w *worker) func() verdict {
		create, truth := open(t, w), w.store(t, w.spare.URL, plain)
		return func() verdict {
			exists := map[string]bool{} // by what the job was told
			var err error
			for n := 0; !isClosed(w.settled) && w.pause(500*time.Millisecond); n++ {
				key, lasts := fmt.Sprintf("%s/%d", w.key, n), !w.incident.wipes || w.wiped()
				switch err = create(key); {
				case errors.Is(err, errExists):
					return wrong.because("the first write of %s found it there", key)
				case err == nil && lasts:
					exists[key] = true
				case err != nil && rpc.OutcomeOf(err) == rpc.NotApplied:
					exists[key] = false
				}
				w.ready()
			}
			for key, want := range exists {
				switch value, _, err := truth.get(w.ctx, key, 0, 0); {
				case err != nil:
					return failed.because("reading %s back: %v", key, err)
				case want != (value != ""):
					return wrong.because("it was told that the write of %s was applied: %t, but the key holds %q", key, want, value)
				}
			}
			if err != nil {
				return failed.because("its last write: %v", err)
			}
			return verdict{}
		}
	}}
}
