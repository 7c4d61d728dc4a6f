package simulation

import (
	"slices"
	"strings"
)

// edit is a bug. It replaces one piece of source, and must break the claim named.
type edit struct {
	name           string
	breaks         claim
	file, old, new string
}

// wrongCode says over which transport each edit must be caught.
var wrongCode = map[transport][]edit{
	overRPC:  slices.Concat(wrongDecisions, wrongRPCCode),
	overHTTP: slices.Concat(wrongDecisions, wrongHTTPCode),
}

// decision is a bug in engine.Decide. Its code is the body of a function of s, r and now, and can call the real one as decide.
func decision(name string, breaks claim, code string) edit {
	const start = "func Decide(s *State, r *Result, now time.Time) (step Step) {"
	return edit{name, breaks, "internal/engine/decide.go", start, start + code + "\n}\n" + strings.Replace(start, "Decide", "decide", 1)}
}

// wrongDecisions are bugs that clients of long polls really have.
var wrongDecisions = []edit{
	decision("each retry asks for the whole wait", waitRemains, `
		if r.Kind == Lost && s.Round.Goal == ChangeOrDeadline {
			s.Round.Deadline = retry.NewDeadline(now, s.Request.Wait, 0, s.Grace)
		}
		return decide(s, r, now)`),
	decision("an early unchanged reply is returned", notEarly, `
		if r.Kind == Answered && r.Index == s.Request.Index {
			return Step{Action: Return}
		}
		return decide(s, r, now)`),
	decision("an overdue poll is given up for its second attempt", firstAnswer, `
		step = decide(s, r, now)
		step.KeepOpen = step.KeepOpen && (r.Kind != Quiet || r.Wait == 0)
		return step`),
	decision("a rate limit is returned", onlyIncurable, `
		if errors.Is(r.Err, rpc.ErrRateLimited) {
			r.Kind = Local
		}
		return decide(s, r, now)`),
	decision("a lower index is believed", neverOlder, `
		if r.Kind == Answered && r.Index < s.Request.Index {
			return Step{Action: Return}
		}
		return decide(s, r, now)`),
	decision("a write in doubt is retried", atMostOnce, `
		if r.Kind == Lost {
			r.Outcome = rpc.NotApplied
		}
		return decide(s, r, now)`),
	decision("a lost leadership counts as a refusal", atMostOnce, `
		if errors.Is(r.Err, rpc.ErrNoLeader) {
			r.Outcome = rpc.NotApplied
		}
		return decide(s, r, now)`),
	decision("a cancellation closes the connection", onlyFailures, `
		if r.Kind == Cancelled && r.Session != nil {
			r.Session.Link.Close(route.ErrLost)
		}
		return decide(s, r, now)`),
	decision("errors do not count against a server", leavesSick, `
		step = decide(s, r, now)
		if step.Verdict == Errored {
			step.Verdict = NoVerdict
		}
		return step`),
	decision("a quiet read waits to its deadline", leavesSick, `
		if r.Kind == Quiet && r.Wait == 0 {
			return Step{Action: WaitOn}
		}
		return decide(s, r, now)`),
	decision("a trial that fails moves the client", staysPut, `
		if step = decide(s, r, now); r.Trial {
			step.Verdict = Served
		}
		return step`),
	decision("a pause counts against the call", oneMore, `
		r.Paused = false
		return decide(s, r, now)`),
}

var wrongRPCCode = []edit{
	{"a reply is decoded over the last", ownReply, "client/typed.go", "reply := new(Reply)", "reply := t.reply\nif reply == nil { reply = new(Reply) }"},
	{"no room is left for jitter", jitterAllowed, "retry/deadline.go", "room-(room+16)/17", "room"},
	{"the last attempt keeps its index", lateNoBlock, "query/options.go", "o.MinQueryIndex, o.MaxQueryTime = 0, 0", "o.MaxQueryTime = 0"},
	{"the context's deadline does not cap the wait", contextCaps, "internal/engine/attempt.go", "c.caller.Deadline(); ok", "c.caller.Deadline(); ok && false"},
	{"a change of leader does not move polls", neverBlind, "internal/route/leader.go", "if !c.unsupported.Over(now) {", "if true {"},
	{"a connection lingers when it is given up", abandonedIsLost, "internal/socket/close.go", "tcp.SetLinger(0)", "tcp.SetLinger(-1)"},
	{"the first server is always the same", randomChoice, "internal/route/servers.go", "rand.Shuffle(len(targets),", "rand.Shuffle(0,"},
	{"a move cuts off writes in flight", writesFinish, "internal/liveness/usable.go", "m.users == 0 // a later cause", "true // a later cause"},
	{"trials do not back off", calmTrials, "internal/route/move.go", "Longest: LongestTrialGap", "Longest: time.Second"},
	{"a connection is never busy", busyKept, "internal/liveness/flow.go", "f.inRun >= runBytes && now-f.lastDataAt <= flowGap", "false"},
	{"a watch gives up a reply that is arriving", replyFinished, "internal/engine/watch.go", "Overtime: unlimited", "Overtime: 0"},
	{"a silent connection is retired at once", silenceKept, "internal/liveness/supervise.go", "if !s.markSilent() {", "if true {"},
}

var wrongHTTPCode = []edit{
	{"a retry asks for the caller's whole wait", waitRemains, "httpapi/attempt.go", "r.query(wait, f.ownWait, stale)", "r.query(r.Wait, f.ownWait, stale)"},
	{"the last attempt keeps its index", lateNoBlock, "httpapi/request.go", `drop = append(drop, "index")`, ""},
	{"a 429 is returned", onlyIncurable, "httpapi/reply.go", "case status == http.StatusTooManyRequests:", "case false:"},
	{"the question to the leader stays stale", neverOlder, "httpapi/request.go", "if r.Stale && !stale {", "if false {"},
	{"the leader's name is not read", neverBlind, "httpapi/leader.go", "== nil {\n\t\treturn leader, nil", `== nil { return "leader", nil`},
	{"a write is sent again without proof", atMostOnce, "httpapi/attempt.go", "!a.trip.MayHaveArrived() {", "true {"},
	{"an earlier refusal stands for a write in doubt", refusedIsTrue, "httpapi/call.go", "case c.request.Kind == rpc.KindWrite && rpc.OutcomeOf(err) == rpc.Unknown:", "case false:"},
	{"a connection lingers when its write is given up", abandonedIsLost, "internal/httpconn/socket.go", "socket.Close(s.Conn, reset || s.unanswered.Load() > 0)", "socket.Close(s.Conn, false)"},
	{"a hidden failure does not shorten the next wait", rebuildShown, "httpapi/attempt.go", "case a.call.hidFailure():", "case false:"},
	{"a request with no token moves", sameCaller, "httpapi/locate.go", "key.reach = anyWithoutACLs", "key.reach = anyListed"},
	{"a holder moves", holderStays, "httpapi/locate.go", "case r.local, r.Holder,", "case r.local,"},
	{"a holder's failure is retried", holderTold, "internal/engine/step.go", "s.Request.Holder && r.Kind != Recalled && r.Kind != Displaced", "false"},
	{"idle connections are kept for ever", probesOnly, "internal/httpconn/serve.go", "maxIdle = 5 * time.Second", "maxIdle = time.Hour"},
	{"a reply that is arriving counts as silence", busyKept, "httpapi/wait.go", "case trip != nil && trip.Begun():", "case false:"},
	{"no spares are left", leavesRoom, "internal/httpconn/server.go", "spares = 20", "spares = 0"},
	{"polls that find no room get no turn", turnComes, "internal/httpconn/turns.go", "t.underWay < mostTurns", "false"},
	{"a shared poll answers those who came later", sentSince, "httpapi/share.go", "a.call.arrival <= a.flight.arrivals", "true"},
	{"no poll is shared", twinsShare, "httpapi/share.go", "l.polls[key].takesPolls()", "false"},
}
