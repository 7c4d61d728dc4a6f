package main

import (
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

// reporter passes on what a watch learns, and keeps track of how old it is.
type reporter struct {
	printer printer
	file    *addressFile // nil without -out
	log     hclog.Logger

	started, failing bool
	addresses        []address
	confirmed        time.Time // when a server last confirmed the state
	confirmedBefore  time.Time
}

func (r *reporter) update(s state) error {
	if !r.started && len(s.items) == 0 {
		r.log.Info("no " + r.printer.kind + " yet, or none that the token may see")
	}
	r.started, r.addresses = true, s.addresses
	// The file first: whoever reacts to a line will read it.
	if err := r.save(); err != nil {
		return err
	}
	return r.printer.print(s.items)
}

func (r *reporter) confirm(now time.Time) {
	if r.failing {
		r.log.Info("servers answer again")
	}
	r.failing, r.confirmedBefore, r.confirmed = false, r.confirmed, now
	r.updateFileTime()
}

func (r *reporter) outage(err error) {
	r.failing = true
	if failure, ok := errors.AsType[*rpc.Error](err); ok && failure.Method == nomad.ServiceGet.Name() {
		// The list of services was confirmed, but their addresses were not.
		r.confirmed = r.confirmedBefore
		r.updateFileTime()
	}
	if age, exists := r.file.age(); exists {
		r.log.Warn("keeping the file", "path", r.file.path, "age", age, "error", err)
	} else if r.started {
		r.log.Warn("the last state stands", "age", time.Since(r.confirmed).Round(time.Second), "error", err)
	} else {
		r.log.Warn("waiting for a server", "error", err)
	}
}

func (r *reporter) updateFileTime() {
	if err := r.save(); err != nil {
		r.log.Error("cannot date the file", "error", err)
	}
}

func (r *reporter) save() error {
	if r.file == nil || !r.started {
		return nil
	}
	return r.file.write(r.addresses, r.confirmed)
}
