// Package watching has what the watches of packages client and httpapi share: their options and their pace.
package watching

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/engine"
)

// Options is what the client.WatchOptions have set.
type Options struct {
	MinInterval     time.Duration
	OnConfirm       []func(time.Time)
	Freshness       []*atomic.Pointer[engine.Freshness]
	OnlyChanges     bool
	StartFromLeader bool
	ReuseRows       bool
}

func (o *Options) options() *Options { return o }

// Apply takes client.WatchOptions. Their argument embeds [Options], and has no name outside that package.
func Apply[Arg any, PArg interface {
	*Arg
	options() *Options
}, Option ~func(*Arg)](opts []Option) *Options {
	arg := new(Arg)
	for _, apply := range opts {
		if apply != nil {
			apply(arg)
		}
	}
	return PArg(arg).options()
}

// Check names an option that is wrong.
func (o *Options) Check() error {
	if o.MinInterval < 0 {
		return fmt.Errorf("MinInterval is negative (%v)", o.MinInterval)
	}
	return nil
}

// TrackFreshness returns what the engine should keep up to date, or nil if nobody asked.
func (o *Options) TrackFreshness() *engine.Freshness {
	if o.Freshness == nil {
		return nil
	}
	source := new(engine.Freshness)
	for _, f := range o.Freshness {
		f.Store(source)
	}
	return source
}

// Confirm runs the functions of OnConfirm.
func (o *Options) Confirm() {
	for _, confirm := range o.OnConfirm {
		confirm(time.Now())
	}
}
