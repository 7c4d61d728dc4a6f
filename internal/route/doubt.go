package route

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// SilenceLimit is how long reads may go unanswered before their server is in doubt.
	SilenceLimit = 2 * time.Second
	// errorLimit is how many retryable errors in a row put it in doubt.
	errorLimit = 2
	// maxDoubts bounds the kinds of request whose failures a session remembers.
	maxDoubts = 256
	// doubtsLast is how long after the last failure a doubt is forgotten (rule 23).
	doubtsLast = 5 * time.Minute
)

// RequestKind groups the requests that a server should treat alike. A server that cannot
// forward still serves stale reads, and one with no path to a region serves the others,
// so success with one kind says nothing of another.
type RequestKind struct {
	Method, Region string
	Stale          bool
}

// Doubts records how a server has failed each kind of request since it last served one (rule 14).
// It is safe for concurrent use.
type Doubts struct {
	any    atomic.Bool // spares healthy calls the lock
	mu     sync.Mutex
	byKind map[RequestKind]doubt
}

type doubt struct {
	errors  int
	silence time.Duration
	at      time.Time
}

func (d doubt) unlessOld() doubt {
	if time.Since(d.at) > doubtsLast {
		return doubt{}
	}
	return d
}

// AddError counts a retryable error.
func (d *Doubts) AddError(kind RequestKind) { d.add(kind, 1, 0) }

// AddSilence counts time for which a request that does not block had no reply.
func (d *Doubts) AddSilence(kind RequestKind, silence time.Duration) { d.add(kind, 0, silence) }

// Raise puts the server in doubt at once.
func (d *Doubts) Raise(kind RequestKind) { d.add(kind, errorLimit, 0) }

func (d *Doubts) add(kind RequestKind, errors int, silence time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byKind == nil || len(d.byKind) > maxDoubts {
		d.byKind = map[RequestKind]doubt{}
	}
	old := d.byKind[kind].unlessOld()
	d.byKind[kind] = doubt{min(old.errors+errors, errorLimit), min(old.silence+silence, SilenceLimit), time.Now()}
	d.any.Store(true)
}

// Clear notes that the server has served such a request.
func (d *Doubts) Clear(kind RequestKind) {
	if !d.any.Load() {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.byKind, kind)
	d.any.Store(len(d.byKind) > 0)
}

func (d *Doubts) clearAll() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.byKind = nil
	d.any.Store(false)
}

// Has reports whether there are grounds to try such a request on another server.
func (d *Doubts) Has(kind RequestKind) bool {
	found := d.get(kind)
	return found.errors >= errorLimit || found.silence >= SilenceLimit
}

// Silence is the sum of the silences so far.
func (d *Doubts) Silence(kind RequestKind) time.Duration { return d.get(kind).silence }

func (d *Doubts) get(kind RequestKind) doubt {
	if !d.any.Load() {
		return doubt{}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byKind[kind].unlessOld()
}
