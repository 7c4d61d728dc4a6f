// Package interop tests httpapi beneath the unmodified official clients of Nomad and Consul, on real
// servers. It is a module of its own, so that the library does not depend on those clients.
//
// The tests need NOMAD_BIN and CONSUL_BIN, and HAProxy in HAPROXY_BIN or the PATH. Where a test injects
// a fault, the official client also runs without httpapi, as the control. With -v they log what they measured.
//
// By default the bounds on time leave room for a busy machine. With -full they are the documented
// ones, and more cases run:
//
//	go test -C interop -v -full -parallel 4 .
package interop
