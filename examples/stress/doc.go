// Stress parks long polls on a cluster, kills, freezes or sickens its servers, and
// checks that every poll still returns at its deadline, or sooner with a true change.
//
//	go run ./examples/stress                     # five servers built on package server
//	go run ./examples/stress -naive              # the control, which must fail
//	go run ./examples/stress -nomad /path/nomad  # five real Nomad servers
//	go run ./examples/stress -http               # over HTTP, with or without -nomad
//
// docs/stress.md explains the flags and each count.
package main
