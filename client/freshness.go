package client

import (
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/engine"
)

// Freshness tells how recently one watch was in contact with a healthy server; see [TrackFreshness].
// The zero value is ready to use. It is safe for concurrent use.
type Freshness struct {
	source atomic.Pointer[engine.Freshness]
}

// At returns the later of two times: the watch's last answer, and the sending of the last leader check that
// passed while its poll was parked. Where a service has no leader, a ping stands for the check.
// It is zero before the first answer.
//
// It cannot show that a follower lags. A server that answers checks but has stopped serving calls shows after 60 times LeaderCheck.
func (f *Freshness) At() time.Time {
	if source := f.source.Load(); source != nil {
		return source.At()
	}
	return time.Time{}
}

// TrackFreshness has the watch keep f up to date. That costs no request.
func TrackFreshness(f *Freshness) WatchOption {
	return func(o *watchOptions) {
		if f != nil {
			o.Freshness = append(o.Freshness, &f.source)
		}
	}
}
