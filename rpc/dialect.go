package rpc

import "strconv"

// Dialect is a product's variant of the protocol: its opening bytes, its default
// port and the wording of its errors. Client and server must use the same one.
type Dialect int

const (
	// Nomad is the default. Its port is 4647.
	Nomad Dialect = iota
	// Consul has port 8300.
	Consul
)

// String is the product's name.
func (d Dialect) String() string {
	switch d {
	case Nomad:
		return "Nomad"
	case Consul:
		return "Consul"
	default:
		return "Dialect(" + strconv.Itoa(int(d)) + ")"
	}
}
