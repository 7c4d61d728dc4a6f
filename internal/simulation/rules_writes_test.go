package simulation

import (
	"slices"

	"github.com/punctual/punctual/rpc"
)

var (
	atMostOnce    = promise(9, "no write is applied twice")
	appliedIsTrue = promise(9, "a write that is Applied was applied")
	refusedIsTrue = promise(9, "a write that is NotApplied was not, and never is")
)

// writeIsRetriedOnlyIfNotApplied is rule 9.
func writeIsRetriedOnlyIfNotApplied(k *checker) {
	for _, c := range k.each(write) {
		k.expect(atMostOnce, c, len(c.applied) <= 1, "applied at %v", c.applied)
		switch rpc.OutcomeOf(c.err) {
		case rpc.Applied:
			k.expect(appliedIsTrue, c, slices.Contains(c.applied, c.written), "acknowledged at %d, applied at %v", c.written, c.applied)
		case rpc.NotApplied:
			k.expect(refusedIsTrue, c, len(c.applied) == 0, "applied at %v", c.applied)
		case rpc.Unknown:
		}
	}
}

var abandonedIsLost = promise(10, "an abandoned write does not land when a long partition heals")

// unsentBytesAreDiscarded is rule 10. It looks at writes that were given up during
// a partition which then lasted long enough for the client to notice it.
func unsentBytesAreDiscarded(k *checker) {
	for _, c := range k.each(write) {
		server, noticed := c.failedOn(), c.end+keepAlive
		if !c.inDoubt() || !slices.Contains(k.addrs, server) ||
			k.ever(server, c.end, noticed, func(h health) bool { return !h.cut }) ||
			k.ever(server, c.at, noticed, func(h health) bool { return h.frozen }) { // its kernel has taken the bytes
			continue
		}
		landed := len(c.requests) > 0 && c.requests[len(c.requests)-1].at > noticed
		k.expect(abandonedIsLost, c, !landed, "it was given up at %v", c.end)
	}
}
