// Stress parks long polls on a cluster, kills, freezes or sickens its servers, and
// checks that every poll still returns at its deadline, or sooner with a true change.
//
//	go run ./examples/stress                     # five servers built on package server
//	go run ./examples/stress -naive              # the control, which must fail
//	go run ./examples/stress -nomad /path/nomad  # five real Nomad servers
//	go run ./examples/stress -http               # over HTTP, with or without -nomad
//
// Progress goes to standard error and the summary to standard output. Ctrl-C ends the run and prints the summary.
// The figures are in docs/performance.md. The exit code is:
//
//   - 0: all three hold: the errors, early, missed, wrong and late counts are 0; at least one poll saw a change;
//     and at least one interrupted poll ran to its deadline. In a long run, goroutines and heap must also stay
//     flat.
//   - 1: any other run, or a server that crashed or did not start. The summary describes three cases of each
//     failure.
//   - 2: a bad flag.
//
// # Flags
//
//   - -duration: how long to run, once the servers are ready. Default: 60 s.
//   - -pollers: polls in flight. Default: 1,000.
//   - -clients: how many clients the pollers share; over RPC each has one connection. Default: 50, or -pollers if
//     fewer; 1 over HTTP on Nomad.
//   - -servers: from 2 (Nomad: 3) to 9. Default: 5.
//   - -max-wait: each poll waits for a random time from a tenth of this to all of it. Default: 10 s, or half of
//     -duration if less.
//   - -kill-every: the time between faults. The next fault also waits until the previous victim has rejoined.
//     Default: 3 s (Nomad: 10 s), or a sixth of -duration if less.
//   - -faults: kill, freeze, sick, or a list such as kill,freeze, taken in turn. sick cannot be used with -nomad.
//     Default: kill.
//   - -tolerance: how late a poll may be. Default: 1 s; with freezes 6 s, to allow for KeepAlive and DialTimeout;
//     on Nomad 15 s.
//   - -seed: seeds waits, keys and victims. Timing and the clients' choice of server still vary. Default: random,
//     and printed.
//   - -nomad PATH: run Nomad servers from this program.
//   - -http: poll and write over HTTP, through package httpapi.
//   - -naive: cancel a call when an attempt fails, and send it again with its whole wait.
//   - -json: print the summary as one object.
//   - -verbose: show each client's log too.
//
// # What runs
//
//   - servers: copies of the program, built on package server, that share an append-only file. With -nomad: a Raft
//     cluster; servers only, no client agents.
//   - polls: one key for every ten pollers, up to 1,000 keys. With -nomad: Job.List, with AllowStale false.
//   - writes: a random key; each key about once every 2 × -max-wait. With -nomad: a new version of one job. It
//     wakes every poll, so writes are 1.2 × -max-wait apart.
//   - victim: a random server among those that clients use. With -nomad: the leader on every third kill and every
//     other freeze; otherwise a follower that clients use.
//
// The faults:
//
//   - A kill is SIGKILL. The server restarts after 1 s, or half of -kill-every if less.
//   - A freeze is SIGSTOP for 4 s, which is longer than KeepAlive. The shared file has no lock that a frozen
//     server could hold: the kernel orders appends, and a record's place in the file is its index.
//   - A sick server answers pings and names a leader, but serves no poll or write for 9 s, so polls pass the
//     default -tolerance unless their client moves. The first sick server hangs calls, the next fails them with
//     ErrUnavailable, and so on in turn. Polls that are already parked are hit too.
//   - When the leader is frozen, the example sends a write to the new leader as soon as one is elected. The old
//     leader is thawed 5 s after that write is committed.
//   - With -nomad, a probe asks the HTTP API every 50 ms who the leader is. A period with no leader runs from the
//     last time that a server said it was the leader until one says so again. This measure is strict: after a
//     freeze, the new leader holds all calls for about one more second, and polls whose deadline falls in that
//     second count as having had a leader.
//   - A Nomad follower that thaws can force an election, so a run may have more periods with no leader than faults
//     of the leader.
//
// Servers listen on 127.0.0.1 only. They end when the example does, even if they are frozen and the example gets
// SIGKILL. In that case a punctual-* directory stays in the temporary directory. Freezes and -nomad are not
// available on Windows.
//
// # Over HTTP
//
// With -http the load, the faults and the checks are the same. Each client is an httpapi.Transport beneath
// net/http. A poll is GET /v1/jobs, and a write is PUT /v1/jobs.
//
//   - A transport prefers the first server in its list, so each client's list begins at another server. Clients go
//     back to that server once it is well, which moves their polls again.
//   - On Nomad, which has its default limit on connections, a neighbour asks the server in use four times a
//     second, on a new connection each time. The run fails if it is refused twice in a row.
//   - Without -nomad, the example's own servers show each key as a job. A sick one that fails calls answers as a
//     Consul agent does that has lost its servers.
//   - A write that is answered with an error is NotApplied if the status is below 500 or the text is a refusal.
//     Otherwise it is Unknown.
//
// # Long runs
//
// A run that lasts at least 5 minutes, and at least five times -max-wait, also looks for leaks
// in the clients' process. Every 2 s it collects garbage, counts the goroutines, and measures the live heap less
// its own record of the run. The summary gives the medians of the run's second fifth and of its last (early and
// late under usage in JSON). The run fails if either has grown by more than a tenth, plus 20 goroutines or 256
// KiB.
//
//	go run ./examples/stress -faults kill,freeze,sick -duration 30m
//
// # The counts
//
// Every poll and write is recorded, at about 100 bytes each, and judged when the run ends. A poll's deadline is
// taken just before the call, on the monotonic clock. Each write has a unique value. The JSON has:
//
//   - polls: polls that returned.
//   - changed: those whose reply has a higher index than they sent.
//   - deadline: those that returned unchanged, at or after their deadline.
//   - interrupted: those with an attempt that failed while a fault hit its server or the leader. client.Hooks
//     reports the attempts.
//   - errors: polls that failed, and writes that failed as NotApplied.
//   - early: polls that returned unchanged before their deadline, by any amount.
//   - late: polls that went on for more than -tolerance past their deadline.
//   - missed: polls that stayed parked for more than -tolerance after a write to their key was acknowledged (5 s
//     with a frozen leader). Also replies that lack a write acknowledged before the poll began, and unchanged
//     replies that lack a write acknowledged more than 500 ms before the deadline.
//   - wrong: replies with a lower index, or with a value that was never written to that key, was already replaced
//     at that index, appears at two indexes, or was reported NotApplied.
//   - kills, freezes, sicknesses: the faults. sicknesses is left out when it is 0.
//   - neighbour (HTTP on Nomad): the neighbour's requests (asked), those that were refused, and the most
//     in_a_row.
//   - writes, unknown_writes: writes that were acknowledged, and those whose outcome is Unknown. An Unknown write
//     is not counted as an error, and may or may not show in replies.
//
// Polls still parked when the run ends are not in polls, but can be late or missed.
//
// To a parked poll, a server that hangs looks like one with no news. The client finds it out only when a poll
// reaches its deadline, and the read that follows has had no reply for 2 s. So for a poll that such a server held,
// -tolerance counts from when the poll left that server or the server recovered, and at the latest from 2 s past
// the poll's deadline. Other polls get no extra time. The JSON's timings are:
//
//   - late_p50_ms, late_p99_ms, late_max_ms: from the deadline to the return, for the deadline polls.
//   - late_interrupted: the same, for the interrupted ones.
//   - late_held: the same, for those that a server held while it hung.
//   - late_with_leader, late_without_leader: the same on Nomad, split by whether the probe saw a leader at the
//     deadline.
//   - delivery: from a write's acknowledgement to the return of each poll that was parked for it.
//   - failover_delivery: the same, for writes that a new leader committed while the old one was frozen.
//
// Each field of the last five items is an object with polls, p50_ms, p99_ms and max_ms; the fields that apply only
// to Nomad or to sick servers are left out when empty. Lateness includes the jitter that the client accepts from a
// server, up to Slack (50 ms).
package main
