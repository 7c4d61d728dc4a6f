package simulation

import (
	"errors"
	"slices"

	"github.com/punctual/punctual/rpc"
)

var (
	atMostOnce      = promise(9, "no write is applied twice")
	appliedIsTrue   = promise(9, "a write that is Applied was applied")
	refusedIsTrue   = promise(9, "a write that is NotApplied was not, and never is")
	abandonedIsLost = promise(10, "an abandoned write does not land when a long partition heals")
	writesFinish    = promise(13, "a write is Unknown only if its own connection, server or caller failed it")
)

func (k *checker) checkWrite(c *call) {
	k.expect(atMostOnce, c, len(c.applied) <= 1, "applied at %v", c.applied)
	switch rpc.OutcomeOf(c.err) {
	case rpc.Applied:
		k.expect(appliedIsTrue, c, slices.Contains(c.applied, c.written), "acknowledged at %d, applied at %v", c.written, c.applied)
	case rpc.NotApplied:
		k.expect(refusedIsTrue, c, len(c.applied) == 0, "applied at %v", c.applied)
	case rpc.Unknown:
		var failed *rpc.Error
		if !errors.As(c.err, &failed) || !slices.Contains(k.addrs, failed.Server) {
			k.expect(writesFinish, c, false, "the error names no server: %v", c.err)
			return
		}
		k.checkDoubt(c, failed.Server)
		k.checkAbandoned(c, failed.Server)
	}
}

func (k *checker) checkDoubt(c *call, server string) {
	answered := errors.As(c.err, new(*rpc.ServerError))
	outOfTime := c.end >= c.contextEnd() || k.over == overRPC && c.end >= c.at+timeout
	k.expect(writesFinish, c, answered || outOfTime || k.broken(server, c.at-k.roundTrip(), c.end), "%v", c.err)
}

// checkAbandoned looks at a write that was given up during a partition which
// then lasted long enough for the client to notice it.
func (k *checker) checkAbandoned(c *call, server string) {
	noticed := c.end + keepAlive
	if slices.ContainsFunc(k.during(c.end, noticed), func(p phase) bool { return !k.healthOf(server, p).cut }) ||
		slices.ContainsFunc(k.during(c.at, noticed), func(p phase) bool { return k.healthOf(server, p).frozen }) {
		return
	}
	landed := len(c.requests) > 0 && k.momentOf(c.requests[len(c.requests)-1].Time) > noticed
	k.expect(abandonedIsLost, c, !landed, "it was given up at %v", c.end)
}
