// Package doctor finds out why a client cannot use a Nomad or Consul server, and says what to change.
//
// It first learns what listens at an address, with no token. Only if that is what the
// settings describe does it send that product's token, in one read and one short poll.
package doctor
