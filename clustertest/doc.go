// Package clustertest runs a cluster of servers inside the test process, with
// faults on demand.
//
// The servers are those of package server and speak the real protocol. Around
// them the cluster plays the part of Nomad or Consul: it has a leader, forwards
// calls to it, holds them through an election, and replicates each [Table].
// Mount handlers with [HandleQuery], [HandleWrite], [Handle] and
// [HandleStream], break something with a method such as [Cluster.Kill] or
// [Cluster.Freeze], and read what the servers were asked from
// [Cluster.Requests].
//
// By default the network is in memory, so the cluster works inside
// [testing/synctest], where a five-minute poll takes milliseconds. yamux keeps
// its timers in one pool for the whole process, and a timer must not cross the
// edge of a bubble. [New] and its cleanup empty that pool. Two things are left
// to the test: create the cluster inside the bubble before any client, and run
// no other user of yamux, such as a parallel test, at the same time.
//
// # Leaders
//
// The first server is the leader at the start. When the leader is killed, frozen or isolated, an election takes
// Config.Election (2 s by default). For the first half of that time the servers still name the old leader, and for
// the second half they name none. Then the next server in order becomes the leader, if there is a quorum.
//
// Without a leader, a call that needs one is held for 5 s (Nomad) or 7 s (Consul) and then refused. If a leader is
// elected in that time, a poll starts its whole wait at that moment. A change of leader does not end a parked
// poll.
package clustertest
