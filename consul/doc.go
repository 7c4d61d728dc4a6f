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
//
// # Versions
//
// Only Consul 1.7.3 was run. What follows was read in the source and trackers of versions up to 2.0, and tested on
// fakes that behave so. The servers' own source was read only up to about 1.17.
//
//   - From 1.11, lists say whether ACLs left something out, in ResultsFilteredByACLs.
//   - From 1.22, a service may have several named ports, and then has port 0 over RPC. They are in Ports and
//     ServicePorts. HostPort uses the default one, and the methods of Client put it in Port and ServicePort.
//   - Later versions have more errors that refuse a call, such as rate limits. Those are retried, writes included.
//   - Requests name no Enterprise namespace or partition. ConfigFromEnv refuses a CONSUL_NAMESPACE or
//     CONSUL_PARTITION other than default.
package consul
