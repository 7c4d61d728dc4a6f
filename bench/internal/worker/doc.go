// Package worker runs one client or one server in a process of its own, so that
// its CPU and memory mix with nothing else. The process is this same program,
// driven by net/rpc over a Unix socket, and it never outlives its parent.
package worker
