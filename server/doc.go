// Package server serves the methods that package rpc declares, in the wire format of Nomad or Consul.
//
// Mount handlers with [Handle], make one a blocking query with [Block] and an
// [Index], or with [HandleTopics], and start with [Server.Serve]. A call that exceeds a limit
// in [Config] fails, and other calls go on. The manual is docs/server.md in the repository.
//
// There are no built-in methods. If your service has a leader, mount
// "Status.Leader" (reply: its address as a string, or "" if none is known), and
// clients will move their polls when it changes.
package server
