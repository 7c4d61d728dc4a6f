// Package simulation holds only tests. They run the client through seeded
// random faults on a synthetic clock, and check rules 1 to 17, and parts of 20 to 22,
// against what the servers saw.
//
// Each schedule runs twice: over RPC with package client, and over HTTP with package httpapi.
//
//	go test ./internal/simulation                                                   # 100 schedules and 5,000 writes over each
//	go test ./internal/simulation -run Contract -schedules 200 -v                   # what each rule judged
//	go test ./internal/simulation -run Contract/http -schedules 50000 -timeout 60m  # a long run, over HTTP only
//	go test ./internal/simulation -run Mutations -mutate                            # break the client on purpose
//
// A run uses one core. For a long one, start a process for each transport.
//
// # A schedule
//
// A seed decides the cluster (1, 3 or 5 servers, the dialect, latency, election time and cap on waits), up to five
// faults that may overlap, and writes by other clients. It also decides up to 16 calls, which one client makes
// with the default Config. The calls are polls, watches, reads and writes. Some are stale, cancelled, given a
// context deadline, refused for a while, or sent with an index from the future. Many are timed to meet a fault.
//
// The faults are kill, freeze, partition, isolation, a lagging, empty or denying server, removal from the client's
// list, a lost or changed leader, a closed connection, a restore, a rebuild, a lost reply, a server that fails or
// hangs calls, and a slow link. Most strike the server in use or the leader. One schedule in 40 also abandons
// 1,400 polls.
//
// One schedule in five is a scene: one kind of fault with nothing else wrong, so that rules 4 and 14 to 17 can be
// checked closely. The scenes are one sick server, every server sick, large replies on a slow link, every server
// silent for a while, a paused caller, a first attempt that is answered while the second hangs, and polls that are
// parked on a server that hangs. A sick server answers pings and names the leader, but fails or hangs calls.
//
// # When one fails
//
// The test prints the rule, a timeline of faults, dials and the call's requests, and a command such as:
//
//	go test ./internal/simulation -run '^TestContract/rpc$' -seed 1993 -schedules 1 -count 100 -failfast
//
// The seed fixes the schedule. It does not fix the jitter, the client's choice of server or the order of
// goroutines, so the command repeats the schedule until it fails again.
//
// Since jitter varies, a long run can meet a coincidence that no earlier run did. Read the timeline: either the
// client has a bug, or the contract lacks a sentence. Never widen a check without adding that sentence. Add the
// seed of a bug to TestRareCoincidences.
//
// # What is checked
//
// A run of a schedule leaves a history: the faults, what each caller got, and what the servers saw. Each call has
// a method name of its own, so the cluster's record says which requests were its. Dials and closes are seen by
// wrapping Dial. Over RPC, the only hook whose events a check relies on is Retire.
//
// Each rule has one function that judges a history; check_test.go lists them. A rule is made of claims, such as
// "no write is applied twice". A run of 200 schedules or more fails if some claim never came into play. For each
// claim about a single history, checker_test.go records a real one that passes, alters one fact, and expects the
// rule to object.
//
//   - Rule 1: No request asks to wait past T. A reply is one that a handler made for this call, with nothing left
//     from another. A call that does not block gives up exactly at Timeout, and is answered once a server can.
//   - Rule 2: An unchanged poll returns no sooner than T, and by T + Slack + a round trip. A change ends a poll
//     within one and a half round trips.
//   - Rule 3: Each request's wait is the formula's, to a microsecond. Undisturbed polls and watches make no more
//     requests than the formula implies.
//   - Rule 4: A request sent from T on has no index. An overdue poll has sent one, and still takes its first
//     attempt's answer. "Unchanged" comes from a handler that ran at T. ErrUnavailable comes exactly at T + Grace.
//   - Rule 5: The context ends a call or a watch within 20 ms, and its deadline caps each wait. A context's error
//     appears only if it ended. The last cause is wrapped.
//   - Rule 6: Only incurable errors are returned, at once and with the server's text. The first failover takes no
//     pause, and no pause passes 1 s. Requests and dials do not spin. A watch hides an outage shorter than Grace.
//   - Rule 7: A lower index, or a stale read's empty state, reaches the caller only from a request with no index
//     and no AllowStale. Reset is set exactly when the index falls. A watch reaches the latest state, yields an
//     index once, and notices a rebuild within 5 s.
//   - Rule 8: Polls and watches hear a change while a server is frozen, partitioned or isolated.
//   - Rule 9: No write applies twice. Applied was applied, and NotApplied never is, even after every fault has
//     healed.
//   - Rule 10: A write given up during a partition that lasts a further KeepAlive never reaches the server.
//   - Rule 11: While all is well there is one dial. At rest there is one connection, and after Close none. Each
//     server is sometimes chosen first.
//   - Rule 12: A connection is retired only if a fault touched its server. Timeouts, cancellations and server
//     errors close none.
//   - Rule 13: A removed server gets no request, and its polls are sent again. Abandoned polls lead to a fresh
//     connection. A write is Unknown only if its own connection, server or caller failed it.
//   - Rule 14: With one sick server, a call that may be repeated succeeds within 5 s. With all of them sick,
//     trials back off to one in 10 s and no parked poll is sent again. Polls on a server that hangs hear a change
//     after a minute and a trial.
//   - Rule 15: On a slow link there is one dial, nothing is retired, and large replies arrive within 1.5 times
//     what the link needs. A poll ends by T + Grace + Timeout.
//   - Rule 16: After a pause a read gets exactly one more attempt, and a write none. The pause is a hook that
//     sleeps; a test in internal/acceptance stops a real process.
//   - Rule 17: A silent connection with only reads is not retired before another answers.
//
// The simulation has no TLS, tokens, regions or name look-ups, and seldom lasts until a rebalance, so it does not
// check the parts of rules 6, 8 and 13 that concern them. Its contents never change without the index, so it
// leaves rule 18 to the tests of client.
//
// # When a server can answer
//
// A check that something never happens applies at all times. A check that something happens on time applies when
// the cluster can serve the call, and the client has had the time to recover that docs/contract.md gives.
// recovery_test.go works that time out.
//
// A run prints the share of polls that each rule judged. It fails unless rule 2 set a time for 95% of the polls
// that a server could answer:
//
//   - A server could answer a poll if at some moment the answer was due, the poll had not run out of time, and a
//     listed server would have given the answer. The answer is due from a change, or from T. This count allows the
//     client no time to recover, and takes an election to be over at once.
//   - Rule 2 set a time if the contract required the answer before T + Grace, and before the poll's context ended.
//
// The rest are polls whose context ended during a recovery, or that met one fault after another.
//
// # Over HTTP
//
// Each simulated server has an HTTP API on its own side of the network, so HTTP's bytes suffer the same faults. As
// in Nomad and Consul, a request becomes one RPC to that server. The API reads index, wait and stale, sets the
// index header, answers /v1/status/leader, and sends an error's text as the body of a 403, 429 or 500.
//
// The checks judge what the caller gets. A failed answer counts as the error in its body, so a write is NotApplied
// if that text is a refusal. They also rely on the Dial and Move hooks, because one dial leads to many
// connections.
//
// httpapi has no watches, and its list of servers is fixed. So a schedule's watches become polls, or reads on a
// slow link, and no server is removed. The seed picks the server that is listed first. Each item gives what is
// left out, and what is checked instead:
//
//   - Rule 1: A call that does not block ends exactly at Timeout. Instead: It gives up no sooner
//     and sends nothing later. An attempt then in flight goes on, until a server can answer it.
//   - Rules 3, 5, 6 and 7: All that concerns a watch.
//   - Rule 3: The wait that is asked for, after two polls were cut at the same age. Instead: It
//     is four fifths of that age. After a failure it is at most 5 s.
//   - Rule 7 gains a check: a poll that was parked through a rebuild returns the lower index after those 5 s.
//   - Rule 11: One connection at rest. A random first server. Instead: At rest only the two
//     probes' connections are open, and those of polls that a server still holds. The first server is dialled
//     first. Once it has been well for 5 s it gets every request, unless the client moved away from it or is
//     making a trial.
//   - Rule 12: A cancellation closes no connection. Instead: The leader checks keep their
//     connection.
//   - Rule 13: Removed servers. A fresh connection after abandoned polls. Instead: 140 polls are
//     abandoned, and none leaves a connection open past its wait.
//
// A return to the first server may add one dial, and one request to each poll. A slow link limits each connection
// by itself, so pings never wait behind replies: rule 15 is checked for a reply that is arriving, but not for a
// busy link. Load balancers, HTTP/2, streams and paths of one agent are left to the tests of httpapi.
//
// One schedule in ten has ACLs on, so that each agent has its own default token. A third of its calls have no
// token, and a third are a holder's ?consistent reads. Only rules 9 and 20 to 22 judge it: those calls reach no
// agent but their own, and a holder hears of that agent's failure at once, or of its silence within KeepAlive.
//
// In one schedule in twenty, each server allows 40 connections, and counts a closed poll until its wait ends.
// There are 70 more polls, some of them given up early and some identical. The same rules judge it, with times
// that count from when all is well. Polls keep their deadlines and see changes at their next turn; a server is
// nearly full only for a moment; identical polls do not each park; and no answer is older than its caller.
//
// # Writes
//
// TestWritesAreHonest runs schedules of 50 writes each under the same checks, with only the faults that can harm a
// write. It also fails unless all four cases occur: Applied, NotApplied, an Unknown that landed and an Unknown
// that did not.
//
// # Mutations
//
// -mutate puts one bug at a time into the client, and runs schedules until the bug breaks the check that it names.
// The test fails if 1,000 schedules do not show it, or if the client fails 200 with no bug. Each bug in
// mutants_test.go replaces a piece of source, through go test -overlay, and every test run checks that the piece
// still exists. A wrong decision, such as one that sends a write in doubt again, must be caught over both
// transports. A bug in httpapi must be caught over HTTP, and any other over RPC. .ci/long runs all of them.
package simulation
