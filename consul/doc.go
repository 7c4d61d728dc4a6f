// Package consul is a typed client for the RPC port of Consul servers.
//
// Each read has two forms. The poll form, such as [Client.Key], answers at once,
// or blocks if the request has a MinQueryIndex. The watch form, such as
// [Client.WatchKey], yields the present state and then each change. A key that
// does not exist is nil in a reply that still has an index to wait on. A check-and-set that
// finds another index fails with an error that matches [rpc.ErrConflict].
//
// The package declares types and names, and leaves deadlines, retries and
// connections to package [client]. Its types have the fields that watchers use.
// For a method or a field that is missing, embed [Scope] in a request of your own
// and pass it to [client.Call] or [client.Watch] with [Client.RPC].
package consul
