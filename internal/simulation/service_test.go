package simulation

import (
	"errors"
	"fmt"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// The service is one table, whose value is the number of a version.
type (
	getRequest struct{ query.Options }
	getReply   struct {
		query.Meta
		Origin  origin
		Padding padding
		ReadAt  int64 // over HTTP, when a server read its request, in Unix nanoseconds
	}
	putRequest struct{ query.NoWait }
	putReply   struct{ Index uint64 }
)

type padding []byte

func (p padding) String() string { return fmt.Sprint(len(p), " bytes") }

// origin says which run of the handler made a reply, and what it read.
type origin struct {
	run, version int
	decodes      int // more than one if the reply was decoded over an earlier one
}

// MarshalBinary leaves the run out of a decoded reply, or a watch would take each for new contents.
func (o origin) MarshalBinary() ([]byte, error) {
	if o.decodes > 0 {
		o.run = 0
	}
	return fmt.Append(nil, o.run, o.version), nil
}

func (o *origin) UnmarshalBinary(text []byte) error {
	o.decodes++
	_, err := fmt.Sscan(string(text), &o.run, &o.version)
	return err
}

// version is a state that the table was in.
type version struct {
	number int
	index  uint64
	since  moment
	cause  faultKind // restore or rebuild, if it was not a write
}

// served is one run of a query's handler.
type served struct {
	at      moment
	version int
	options query.Options
}

// confirms reports whether this was the leader's answer that rule 7 asks for.
func (s served) confirms() bool { return s.options.MinQueryIndex == 0 && !s.options.AllowStale }

// commit records a write to the table, and returns the table's new value.
func (w *world) commit(index uint64) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	v := version{number: len(w.indexes), index: index, since: w.now()}
	w.indexes, w.versions = append(w.indexes, index), append(w.versions, v)
	w.note("write at index %d", index)
	return v.number
}

func (w *world) change() {
	w.table.Update(func(_ int, index uint64) int { return w.commit(index) })
}

// mount gives a call a method of its own, so that the cluster's record says
// which requests were that call's.
func (w *world) mount(c *call) {
	if c.twin {
		first := w.calls[c.id-1]
		c.get, c.method = first.get, first.method
		return
	}
	name := fmt.Sprintf("Sim.Call%c%c", 'a'+c.id/26, 'a'+c.id%26) // over HTTP, a method's name has no digits
	if c.kind == write {
		c.put = rpc.Write[putRequest, putReply](name)
		c.method = c.put
		clustertest.HandleWrite(w.table, c.put, func(_ int, index uint64, _ *putRequest) (int, *putReply, error) {
			if c.incurable != "" {
				return 0, nil, errors.New(c.incurable)
			}
			w.spoil(c)
			w.locked(func() { c.applied = append(c.applied, index) })
			return w.commit(index), &putReply{index}, nil
		})
	} else {
		c.get = rpc.Query[getRequest, getReply](name)
		c.method = c.get
		clustertest.HandleQuery(w.table, c.get, func(version int, req *getRequest) (*getReply, error) {
			if c.incurable != "" {
				return nil, errors.New(c.incurable)
			}
			w.mu.Lock()
			defer w.mu.Unlock()
			c.served = append(c.served, served{w.now(), version, req.Options})
			return &getReply{Origin: origin{run: len(c.served) - 1, version: version}, Padding: make(padding, c.padding)}, nil
		})
	}
	w.cluster.FailNext(c.method, c.refusals, c.refusal)
}

// spoil acts on the write whose handler is running, as that has yet to commit.
func (w *world) spoil(c *call) {
	switch c.spoil {
	case "":
	case lostReply:
		requests := w.cluster.Requests(c.method)
		w.locked(func() { w.enter(disconnect, w.current().servers, requests[len(requests)-1].Server) })
		w.cluster.LoseReply()
	default:
		w.cluster.FailAfterCommit(c.spoil)
	}
}
