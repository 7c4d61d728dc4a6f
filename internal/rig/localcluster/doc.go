// Package localcluster runs real Nomad or Consul servers, and Consul's client agents, as child
// processes on 127.0.0.1, and kills, freezes and restarts them on demand.
//
// Programs call [Start]; tests call [ForTest]. The package learns the cluster's
// state through the HTTP API only, so what it reports does not depend on the client under test.
package localcluster
