package engine

import (
	"sync"
	"time"

	"github.com/punctual/punctual/internal/route"
)

// Freshness is when a watch last had word that its state is current. It is worked out when
// asked for, so a check that passes wakes no watch. A nil one records nothing.
type Freshness struct {
	mu sync.Mutex
	at time.Time

	// Of the poll that is parked, if one is.
	session *route.Session
	region  string
	since   time.Time
}

// At is the time of the last answer, or of the sending of the last check that passed while a poll was parked.
func (f *Freshness) At() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.updateLocked()
}

func (f *Freshness) updateLocked() time.Time {
	if f.session != nil {
		if checked := f.session.CheckedAt(f.region); checked.After(f.since) {
			f.at = checked
		}
	}
	return f.at
}

// NoteAnswer records that a server has just confirmed the state.
func (f *Freshness) NoteAnswer() {
	if f != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.at = time.Now()
	}
}

// park notes the wait for an attempt's reply, if the attempt is a poll. Unpark must follow.
func (f *Freshness) park(r *Result) {
	if f == nil || r.Wait == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.session, f.region, f.since = r.Session, r.Region, r.SentAt
	f.session.BeginTracking()
}

func (f *Freshness) unpark() {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.updateLocked(); f.session != nil {
		f.session.EndTracking()
		f.session = nil
	}
}
