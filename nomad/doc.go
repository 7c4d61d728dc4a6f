// Package nomad is a typed client for the RPC port of Nomad servers.
//
// Each read has two forms. The poll form, such as [Client.Jobs], answers at once,
// or blocks if the request has a MinQueryIndex. The watch form, such as
// [Client.WatchJobs], yields the present state and then each change. An item that
// does not exist is nil in a reply that still has an index to wait on. A check-and-set that
// finds another index fails with an error that matches [rpc.ErrConflict].
//
// Names are sent as they are given. If one matches nothing, but would match without its capitals or
// the slashes, brackets or spaces around it, the error says so and matches [rpc.ErrNotFound].
//
// Package [client] handles deadlines, connections and the retries of each call.
// [WatchServices] and [Client.Events] add to that: the first reads a failed snapshot again,
// and the second resumes its stream. The types have the fields that watchers and agents use.
// For a method or a field that is missing, embed [Scope] in a request of your own and pass it
// to [Call] or [Watch].
//
// # How events resume
//
// A server holds only its latest events (event_buffer_size, 100 by default) and does not say when it has dropped
// some. So Events resumes at the last event that it delivered. If the server sends that event again, it still has
// all the later ones. After resuming:
//
//   - That event comes again. Then it is skipped, and the stream goes on.
//   - Earlier events come, and the leader has reached that index. Then the server is behind: the stream waits for
//     it, and reports ErrEventGap if that takes 2 minutes.
//   - Earlier events come, and the leader has not reached that index. Then the cluster was rebuilt: ErrEventGap is
//     followed by the new cluster's events.
//   - Earlier events come, and the last event's topic is one that Nomad 1.6 lacks. Then the leader may be unable
//     to tell a lag from a rebuild: the stream waits for 2 minutes, and then takes the cluster for rebuilt.
//   - With FromNow, no event had been delivered, and the leader's index has not moved. Then the stream goes on.
//     This needs Topics to name only topics that Nomad 1.6 has, and not TopicAll.
//   - A later event or the server's 30-second heartbeat comes first, or no event had been delivered. Then
//     ErrEventGap is yielded, and the stream goes on.
//
// With FromNow, Events opens the stream, asks the leader for its latest index in 16 small reads, and skips the
// events up to that index. So it starts with no gap. Until a leader answers, it yields errors. It can still yield
// a few older events of a topic that Nomad 1.6 lacks.
//
// # Later versions
//
// These differences come from Nomad's source and issue tracker. Each is tested against a fake that behaves so, not
// against that version.
//
//   - Since 1.7, Nomad counts a node's CPU only if it has cores; up to 1.10.2, a node with no CPU makes
//     evaluations fail. This package describes the CPU as one core, and refuses a node that has a driver and no
//     CPU. A request type of your own, or client.Call, must send the cores itself.
//   - Since 1.9.6, Nomad limits a stream of all namespaces to those that exist when it opens, and needs the right
//     in each. This package opens it again for a new namespace.
//   - Since 1.10, Nomad has the topics HostVolume, CSIVolume, CSIPlugin and Operator; since 2.0, Variable. This
//     package resumes at their events too. Decode their Payload yourself.
//   - Since 1.11, Nomad denies an ACL token to a node's registration and heartbeat. RegisterNode sends the
//     client's token only if it is a JWT. If UpdateNodeStatus is denied the client's token, it tries with none;
//     give it the node's secret as AuthToken.
//   - Since 1.11.2, Nomad answers the registration of an unchanged job with the wrong JobModifyIndex. This package
//     reads the right one. If that read fails, as without read-job, a check-and-set with the reply's index can
//     conflict.
//   - Since 2.0.1, Nomad leaves a missing allocation out of AllocationBatch; earlier versions return none at all.
//     This package passes on either reply, so match allocations by ID.
package nomad
