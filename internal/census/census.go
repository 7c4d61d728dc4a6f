// Package census lets the proxy count what an httpapi.Transport holds, which that package does not export.
package census

import "net/http"

// Server is the connections and polls of one address, at one moment.
type Server struct {
	Connections int
	Limit       int // that its last refusal showed, or 0
	TakingTurns int // polls that wait for a place or a turn
}

// Count is all that a transport holds.
type Count struct {
	Servers map[string]Server
	Parked  int // polls that a server holds
	Shared  int // polls that wait for the request of another
}

// Of takes an *httpapi.Transport. That package sets it.
var Of func(http.RoundTripper) Count
