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
package nomad
