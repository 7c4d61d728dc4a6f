package simulation

import (
	"errors"
	"time"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/retry"
	"github.com/punctual/punctual/rpc"
)

// wrongDecisions are bugs that clients of long polls really have. Each takes the
// place of engine.Decide, and must break the claim named.
var wrongDecisions = []struct {
	name   string
	breaks claim
	decide func(*engine.State, *engine.Result, time.Time) engine.Step
}{
	{"each retry asks for the whole wait", waitRemains, func(s *engine.State, r *engine.Result, now time.Time) engine.Step {
		if r.Kind == engine.Lost && s.Round.Goal == engine.ChangeOrDeadline {
			s.Round.Deadline = retry.NewDeadline(now, s.Request.Wait, slack, grace)
		}
		return engine.Decide(s, r, now)
	}},
	{"an early unchanged reply is returned", notEarly, func(s *engine.State, r *engine.Result, now time.Time) engine.Step {
		if r.Kind == engine.Answered && r.Index == s.Request.Index {
			return engine.Step{Action: engine.Return}
		}
		return engine.Decide(s, r, now)
	}},
	{"a rate limit is returned", onlyIncurable, func(s *engine.State, r *engine.Result, now time.Time) engine.Step {
		if errors.Is(r.Err, rpc.ErrRateLimited) {
			r.Kind = engine.Local
		}
		return engine.Decide(s, r, now)
	}},
	{"a lower index is believed", neverOlder, func(s *engine.State, r *engine.Result, now time.Time) engine.Step {
		if r.Kind == engine.Answered && r.Index < s.Request.Index {
			return engine.Step{Action: engine.Return}
		}
		return engine.Decide(s, r, now)
	}},
	{"a write in doubt is retried", atMostOnce, func(s *engine.State, r *engine.Result, now time.Time) engine.Step {
		if r.Kind == engine.Lost {
			r.Outcome = rpc.NotApplied
		}
		return engine.Decide(s, r, now)
	}},
	{"a lost leadership counts as a refusal", atMostOnce, func(s *engine.State, r *engine.Result, now time.Time) engine.Step {
		if errors.Is(r.Err, rpc.ErrNoLeader) {
			r.Outcome = rpc.NotApplied
		}
		return engine.Decide(s, r, now)
	}},
	{"a cancellation closes the connection", onlyFailures, func(s *engine.State, r *engine.Result, now time.Time) engine.Step {
		if r.Kind == engine.Cancelled && r.Session != nil {
			r.Session.Link.Close(route.ErrLost)
		}
		return engine.Decide(s, r, now)
	}},
	{"errors do not count against a server", leavesSick, func(s *engine.State, r *engine.Result, now time.Time) engine.Step {
		step := engine.Decide(s, r, now)
		step.Verdict = engine.NoVerdict
		return step
	}},
	{"a trial that fails moves the client", staysPut, func(s *engine.State, r *engine.Result, now time.Time) engine.Step {
		step := engine.Decide(s, r, now)
		if r.Trial {
			step.Verdict = engine.Served
		}
		return step
	}},
	{"a pause counts against the call", oneMore, func(s *engine.State, r *engine.Result, now time.Time) engine.Step {
		s.Round.AfterPause = now.After(s.Round.Deadline.End())
		return engine.Decide(s, r, now)
	}},
}

// edit is a bug that lies outside Decide. It replaces one piece of source.
type edit struct {
	name           string
	breaks         claim
	file, old, new string
}

// wrongCode says over which transport each edit must be caught.
var wrongCode = map[transport][]edit{overRPC: wrongRPCCode, overHTTP: wrongHTTPCode}

var wrongRPCCode = []edit{
	{"a reply is decoded over the last", ownReply, "client/typed.go", "reply := new(Reply)", "reply := t.reply\nif reply == nil { reply = new(Reply) }"},
	{"no room is left for jitter", jitterAllowed, "retry/deadline.go", "room-(room+16)/17", "room"},
	{"the last attempt keeps its index", lateNoBlock, "query/options.go", "o.MinQueryIndex, o.MaxQueryTime = 0, 0", "o.MaxQueryTime = 0"},
	{"the context's deadline does not cap the wait", contextCaps, "internal/engine/attempt.go", "c.caller.Deadline(); ok", "c.caller.Deadline(); ok && false"},
	{"a change of leader does not move polls", neverBlind, "internal/route/leader.go", "if c.unsupported {", "if true {"},
	{"a connection lingers when it is given up", abandonedIsLost, "internal/socket/close.go", "tcp.SetLinger(0)", "tcp.SetLinger(-1)"},
	{"the first server is always the same", randomChoice, "internal/route/servers.go", "rand.Shuffle(len(targets),", "rand.Shuffle(0,"},
	{"a move cuts off writes in flight", writesFinish, "internal/liveness/usable.go", "m.users == 0 // a later cause", "true // a later cause"},
	{"a silent read waits to its deadline", leavesSick, "internal/engine/trial.go", "if a.Wait > 0 || a.Trial ||", "if true ||"},
	{"trials do not back off", calmTrials, "internal/route/trial.go", "max(2*l.gap, time.Second)", "time.Second"},
	{"a connection is never busy", busyKept, "internal/liveness/flow.go", "f.runBytes >= f.bulkBytes && now-f.lastDataAt <= flowGap", "false"},
	{"a watch gives up a reply that is arriving", replyFinished, "internal/engine/watch.go", "Overtime: unlimited", "Overtime: 0"},
	{"a silent connection is retired at once", silenceKept, "internal/liveness/supervise.go", "if !s.markSilent() {", "if true {"},
}

var wrongHTTPCode = []edit{
	{"a retry asks for the caller's whole wait", waitRemains, "httpapi/exchange.go", "r.query(wait, stale)", "r.query(r.Wait, stale)"},
	{"the last attempt keeps its index", lateNoBlock, "httpapi/request.go", `drop = append(drop, "index")`, ""},
	{"a 429 is returned", onlyIncurable, "httpapi/reply.go", " && status != http.StatusTooManyRequests", ""},
	{"the question to the leader stays stale", neverOlder, "httpapi/request.go", "if r.Stale && !stale {", "if false {"},
	{"the leader's name is not read", neverBlind, "httpapi/probe.go", "return leader, nil", `return "leader", nil`},
	{"a write is sent again without proof", atMostOnce, "httpapi/exchange.go", "if x.trip.wrote() {", "if false {"},
	{"an earlier refusal stands for a write in doubt", refusedIsTrue, "httpapi/call.go", "case c.request.Kind == rpc.KindWrite && rpc.OutcomeOf(err) == rpc.Unknown:", "case false:"},
	{"a connection lingers when its write is given up", abandonedIsLost, "httpapi/conn.go", "socket.Close(s.Conn, reset)", "socket.Close(s.Conn, false)"},
	{"idle connections are kept for ever", probesOnly, "httpapi/pool.go", "range old {", "range old[:0] {"},
	{"a reply that is arriving counts as silence", busyKept, "httpapi/exchange.go", "w.Until; x.trip.begun() {", "w.Until; false {"},
}
