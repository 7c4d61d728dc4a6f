package watch

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/rpc"
)

// ReadyHandler answers 200 if the FreshAt of every watch is at most maxAge ago, and otherwise 503.
// A watch that has no state yet, or has ended, is not ready. One that fails stays ready for maxAge.
//
// It makes no request. The body has a line for each watch, with its age and its error.
// If an argument is bad, every answer is a 500 that says so.
func ReadyHandler(maxAge time.Duration, watches ...Watch) http.Handler {
	watches = slices.Clone(watches)
	mistake := checkWatches(watches)
	if maxAge <= 0 {
		mistake = fmt.Errorf("watch: %w: maxAge must be positive, and is %v", rpc.ErrInvalid, maxAge)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if mistake != nil {
			http.Error(w, mistake.Error(), http.StatusInternalServerError)
			return
		}
		code := http.StatusOK
		var body strings.Builder
		for i, watch := range watches {
			line, ready := describe(watch.Status(), maxAge)
			if !ready {
				code = http.StatusServiceUnavailable
			}
			fmt.Fprintf(&body, "watch %d: %s\n", i+1, line)
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.WriteHeader(code)
		fmt.Fprint(w, body.String())
	})
}

func describe(status Status, maxAge time.Duration) (line string, ready bool) {
	switch age := time.Since(status.FreshAt); {
	case errors.Is(status.Err, ErrEnded):
		line = "ended"
	case status.FreshAt.IsZero():
		line = "no state yet"
	case age > maxAge:
		line = fmt.Sprintf("too old, age %v", age.Round(time.Millisecond))
	default:
		line, ready = fmt.Sprintf("fresh, age %v", age.Round(time.Millisecond)), true
	}
	if status.Err != nil {
		cause, _, _ := strings.Cut(status.Err.Error(), "\n") // without a panic's stack
		line += ": " + text.Escape(cause)
	}
	return line, ready
}
