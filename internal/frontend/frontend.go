// Package frontend lets the simulation put another protocol in front of each server of a
// test cluster, on the server's side of the cluster's network, so that it suffers the same faults.
package frontend

import "net"

// Listener is a type that no other module can name, so none can implement [Provider].
type Listener interface{ net.Listener }

// Provider may be implemented by the test that is given to clustertest.New.
type Provider interface {
	// FrontEnd is called each time a server starts, and must not call the cluster. It takes over the clients'
	// connections, and returns what the server accepts instead. Both are closed when the server stops.
	FrontEnd(clients Listener) Listener
}
