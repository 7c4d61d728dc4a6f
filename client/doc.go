// Package client calls the methods that package rpc declares, on Nomad or Consul
// servers or on services built with package server.
//
// [Call] makes one call. A poll returns when its index is passed or at the deadline
// that its caller asked for, as long as some server can answer then: each retry asks
// only for the wait that remains. A write is retried only if it certainly was
// not applied. [Watch] is the loop around a poll.
//
// The exact promises are in docs/contract.md in the repository; comments here cite its rules by number.
package client
