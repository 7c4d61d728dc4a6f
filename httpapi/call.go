package httpapi

import (
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/internal/budget"
	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/httpconn"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// call is one RoundTrip.
type call struct {
	transport *Transport
	cluster   *cluster
	request   *request
	body      *requestBody

	account   *budget.Account   // of a proxy's client, or nil
	freshness *engine.Freshness // of a source's poll, or nil

	answer      answer         // the last that was taken
	stream      *attempt       // set if its body is still open
	lastFailure answer         // the last, if that was a failure
	charge      *budget.Charge // of whichever of them came last, until the next attempt

	sent        int           // attempts
	failedDials atomic.Uint32 // of the cluster, when the call began or last had an answer
	lastTurn    httpconn.Turn
	shareID     string // see [request.shareID]
	arrival     uint64 // its place among the transport's arrivals

	// Attempts that are kept open change these.
	unanswered   atomic.Bool               // one has ended without an answer, since the last answer
	answerBy     atomic.Pointer[time.Time] // after such a failure
	hasDisplaced atomic.Bool
	woken        atomic.Pointer[wakeup]
}

// answer is a server's reply, as this call has it.
type answer struct {
	trip  *httpconn.Trip
	reply *http.Response
	meta  query.Meta
}

func (c *call) do() (*http.Response, error) {
	defer c.body.close()
	defer c.hold(nil)
	err := c.run()
	if c.stream != nil {
		c.answer.reply.Body = c.stream.openStream(c.answer.reply.Body)
		return c.answer.reply, nil
	}
	c.transport.release(c.cluster)
	last := c.answer
	if err != nil {
		if last = c.lastFailure; !c.failedWithAnswer(err) {
			return nil, err
		}
	}
	last.reply.Body = c.account.Hand(last.trip.Charge(), last.trip.Body())
	return last.reply, nil
}

// hold keeps a reply charged to the proxy's budget, in place of the last.
func (c *call) hold(charge *budget.Charge) {
	charge.Hold()
	c.charge.Release()
	c.charge = charge
}

func (c *call) run() (err error) {
	r := c.request
	if r.Wait > 0 && r.hasCredentials() {
		c.cluster.lenders.add(r)
		defer c.cluster.lenders.remove(r)
	}
	if r.lockChanges != nil {
		c.transport.holdings.begin(r.lockChanges)
		defer func() { c.transport.holdings.end(r.lockChanges, c.lockOutcome(err)) }()
	}
	c.failedDials.Store(c.cluster.failedDials.Load())
	run := runs.Get().(*engine.Call)
	ctx := r.original.Context()
	if f, ok := ctx.Value(followerKey{}).(*follower); ok {
		err = c.follow(ctx, f, run)
	} else {
		err = run.Do(ctx, c.cluster.engine, &r.Request, c)
	}
	*run = engine.Call{}
	runs.Put(run)
	return err
}

// runs spares each request its largest allocation.
var runs = sync.Pool{New: func() any { return new(engine.Call) }}

// hidFailure reports whether the plain client might have had an error since the call's last answer.
func (c *call) hidFailure() bool {
	return c.unanswered.Load() || c.failedDials.Load() != c.cluster.failedDials.Load()
}

// failedWithAnswer reports whether the last answer stands for err. An earlier
// refusal must not stand for a write that may have been applied since.
func (c *call) failedWithAnswer(err error) bool {
	_, said := errors.AsType[*rpc.ServerError](err)
	switch {
	case c.lastFailure.reply == nil, c.request.original.Context().Err() != nil, errors.Is(err, rpc.ErrClosed):
		return false
	case c.request.Kind == rpc.KindWrite && rpc.OutcomeOf(err) == rpc.Unknown:
		return said
	case c.lastFailure.reply.StatusCode == http.StatusForbidden: // a stale denial counts only once the leader has repeated it (rule 6)
		return errors.Is(err, rpc.ErrPermissionDenied)
	default:
		return said || errors.Is(err, rpc.ErrUnavailable) || errors.Is(err, errBodySpent)
	}
}
