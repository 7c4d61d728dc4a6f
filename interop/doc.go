// Package interop tests httpapi beneath the unmodified official clients of Nomad and Consul, on real
// servers. It is a module of its own, so that the library does not depend on those clients.
//
// The tests need NOMAD_BIN, CONSUL_BIN and HAPROXY_BIN. Where a test injects a fault, the official
// client runs beside it without httpapi, as the control.
package interop
