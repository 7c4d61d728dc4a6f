// Package stress parks long polls on a cluster of processes, injects faults, and checks every reply against
// the writes. It is all of examples/stress and interop/load but their ways of polling over HTTP.
// The comment of examples/stress explains the flags and each count.
package stress
