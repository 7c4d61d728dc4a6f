package proxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/rpc"
)

// outcomeHeader says what became of a write to which the proxy has no server's answer.
const outcomeHeader = "X-Punctual-Outcome"

var (
	errShuttingDown = errors.New("shutting down")
	errBadBody      = errors.New("it is malformed or incomplete")
)

// clientBody marks its errors as the client's fault.
type clientBody struct{ io.ReadCloser }

func (b clientBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", errBadBody, err)
	}
	return n, err
}

// fail answers for a request that no server answered. It says 500, as an agent that
// cannot reach a server does: Consul's clients retry that, and give up a lock at a 502 or a 503.
func (p *Proxy) fail(w http.ResponseWriter, r *http.Request, err error, shuttingDown bool) {
	outcome, ended := rpc.OutcomeOf(err), r.Context().Err() != nil
	if shuttingDown && (ended || errors.Is(err, rpc.ErrClosed)) {
		err = errShuttingDown
	}
	status, reason := http.StatusInternalServerError, text.Escape(text.Mask(err.Error(), dialect.Tokens(r.Header, r.URL.Query())))
	if errors.Is(err, errBadBody) {
		status = http.StatusBadRequest
	}
	counted := "failed"
	if ended {
		counted = "cancelled"
	}
	switch {
	case !isWrite(r):
	case outcome == rpc.NotApplied:
		w.Header().Set(outcomeHeader, "not-applied")
		reason = "the write was not applied: " + reason
	default:
		counted = "unknown"
		w.Header().Set(outcomeHeader, "unknown")
		status, reason = http.StatusInternalServerError, "the outcome of the write is unknown; it may have been applied, or may be later: "+reason
	}
	p.count(kindOf(r), counted)
	// Clients give up polls all the time, and an outage has a line of its own.
	if counted == "unknown" || (!ended || isWrite(r)) && !p.events.absorb(err) {
		p.logger.Warn("a request failed", "status", status, "reason", reason)
	}
	writeError(w, status, reason)
}

func writeError(w http.ResponseWriter, status int, reason string) {
	http.Error(w, "punctual proxy: "+reason, status)
}
