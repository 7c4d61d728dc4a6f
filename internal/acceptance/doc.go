// Package acceptance has only tests, which use the library as a user does: on
// the real clock against real Nomad servers, and from another module.
package acceptance
