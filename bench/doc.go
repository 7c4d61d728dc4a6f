// Bench measures Punctual beside the client that it replaces, grpc-go, net/http
// and raw TCP, and prints a Markdown table. It needs a Unix system.
//
//	go run -C bench .
//
// docs/performance.md has the results, each with its command; -h lists the flags.
//
// A run fails only if a reply is wrong or a call fails. Its tests run each mode briefly. They check the client's
// allocations per call and its memory per poll (except under -race), and no timings. A process must be able to
// open 11,000 files.
//
// # Reading a table
//
// In 17.1 ±5% (0.69×), 17.1 is the median of the rounds, 5% is half their interquartile range, and 0.69 is the
// ratio to the first column's median. If the spread is large compared with the difference that you are looking at,
// use more -rounds.
//
// The program also prints columns that compare Punctual with fixed thresholds, and with grpc-go and HTTP. They do
// not affect its exit code. A threshold names the server that it applies to; "either server" means that it must
// hold with both. A dash means that the comparison does not apply, or needs a contender that was left out.
//
// # Contenders
//
// All use loopback, the same payloads and the same handler. The choices of -contenders are:
//
//   - incumbent: net-rpc-msgpackrpc/v2 and net/rpc on one yamux session, with Nomad's msgpack settings and a
//     buffered codec for each stream. It keeps 64 idle streams, as a Nomad or Consul server does; their agents
//     keep 2 and 32.
//   - mixed: Punctual's client, with default settings, against the incumbent's server.
//   - punctual: the same client against package server. Both servers answer the leader check.
//   - grpc: grpc-go, unary calls on one connection, with generated protobuf messages.
//   - vtproto: the same with vtprotobuf's generated code, and grpc-go's pool of buffers.
//   - http: net/http and encoding/json over HTTP/1.1, with 64 kept connections and no compression.
//   - echo: raw TCP: as many bytes as the msgpack bodies, with no encoding, and a connection for each caller.
//   - retry: for failover, and only if named: the incumbent, which goes to the next server after an error. With
//     10,000 polls or more it can stall for minutes.
//   - stream, topics (-mode fanout): a grpc-go stream of one prepared message, and server.HandleTopics.
//   - bare, httpapi: the clients of -mode http, whose server does no work.
//   - official, nogzip, nomad (-mode official): nomad/api, the same with no compression, and package nomad.
//   - release (-mode change): topics, from the checkout in -release.
//   - reuse, nomad-reuse: topics, and package nomad, with client.ReuseRows.
//
// Bear in mind:
//
//   - The incumbent encodes by reflection. Nomad's own builds use generated codecs, which are not measured.
//   - echo shows the best possible result for one caller and for the list. With many callers, a client that puts
//     several calls into one system call can beat it.
//   - http and echo need a socket for each poll. The kernel's memory for those is not counted.
//   - The request carries its own token, so Config.Identity is not read.
//
// # Method
//
// Each client and each server is a process of its own, and none outlives the benchmark. Contenders take turns in
// every round, and a different one goes first each time. Clients share the machine with their servers, so calls a
// second reflect the cost of both. The modes compare, which is the default, and http have these -rows:
//
//   - cpu, parallel: 64 callers read one of 1,024 keys each, again and again, after a warm-up. CPU is the user and
//     system time of the whole client process.
//   - serial: the same with one caller.
//   - memory: 10,000 polls park, each on its own goroutine. Once the server counts them all in its handler, the
//     client collects garbage and reports how much its live heap and stacks have grown. Each round starts new
//     processes.
//   - list: one caller reads a nomad.AllocationListReply of 10,000 allocations, each with one or two task states.
//
// Every small reply is compared with the value of its key, and a round counts only if every poll then sees a
// write. The first list is compared in full. For each timed list, the length and ten rows are compared, with
// different rows in each call. The other choices of -mode are:
//
//   - wake: Polls park as for memory. The time runs from the write in the server to the last poll's return in the
//     client. The figures per poll show whether cost grows faster than the count.
//   - failover: The time runs from just before SIGKILL until the last poll enters the handler of a second server.
//     A poll that fails, or does not see a write there, is an error. 10,000 polls get 20 tries, and each try
//     starts new processes.
//   - fanout: Each agent has its own connection. The server's CPU and peak resident memory are the kernel's
//     figures, from just before the write until the last agent has it. A retired connection fails the run.
//   - change: One shared watch follows the list, while a row is changed, inserted or removed in turn, or every row
//     is changed. Its server copies the list for each read. CPU counts from the edit until 110 ms after the watch
//     has it. Each state is then compared with the server's, by a sum of all its fields. It also runs the next two
//     modes, unless -contenders is given.
//   - change-crowd: The same edits under many watchers, each on its own connection. They send what a watch sends,
//     without its leader checks, and share one copy of the list, since 2,000 would not fit in memory. Every answer
//     is checked.
//   - change-nomad: With -nomad: one job is registered again, and the watch's state is compared with a plain read.
//   - official: One caller lists jobs. The server's CPU comes from its own metrics. Watchers get 3 × -round to
//     park, and their wake-up counts from before the write.
//   - limit: Each column has servers of its own, since a server goes on counting the polls that the plain client
//     leaves behind. Each watcher runs the usual loop around a poll, and stops at its first error.
//   - idle: The server's socket counts yamux frames and their bytes, without TCP's headers. A message is a data
//     frame or a ping that the client began. The measurement lasts two minutes, so it can include one of Go's
//     forced garbage collections, and includes the closing of an unused connection after 90 s. All cases run at
//     the same time, and together need a few GiB.
//   - nomad: Each client has its own connection and one stale poll on a variable. Their starts are spread over one
//     LeaderCheck, and all must see a write at the end. CPU and memory come from the servers' own metrics, first
//     with no clients and then for each setting. Heap and stacks are read after garbage collection; resident
//     memory can carry over from the row above. -window must be a multiple of 15 s to hold whole rounds of checks.
//
// # Tuning
//
// -rows, -contenders, -rounds, -round, -polls and -window narrow a run; -h lists all flags. -profile writes
// CONTENDER.WORK.{client,server}.{cpu,heap}.prof, and slows what it measures.
//
//	go run -C bench . -rows cpu -contenders mixed -profile /tmp/profiles
//	go tool pprof -top /tmp/profiles/mixed.callers64.client.cpu.prof
//	go tool pprof -top -sample_index=alloc_objects /tmp/profiles/mixed.callers64.client.heap.prof
//
// If each round starts new processes, the profiles come from the last round, and the heap profile is saved while
// the polls are parked.
package main
