// Package dialect holds all that differs between Nomad and Consul on the wire:
// opening bytes, ports, and the tables that give error texts and HTTP paths their meaning.
package dialect

import (
	"fmt"
	"time"

	"github.com/punctual/punctual/rpc"
)

// The first byte of a stream, in a dialect with [Spec.TypedStreams].
const (
	CallStream  byte = 0x01
	FrameStream byte = 0x05
)

// Spec describes one dialect.
type Spec struct {
	Name string
	// Port and HTTPPort are the defaults of the RPC and the HTTP listener.
	Port, HTTPPort string
	// TLSByte is sent unencrypted, before a TLS handshake.
	TLSByte byte
	// ModeByte asks for yamux.
	ModeByte byte
	// TypedStreams says whether each stream starts with a byte that gives its type.
	TypedStreams bool
	// IdleStreamLimit is how long a stream may be kept for another call, or 0 for any time.
	IdleStreamLimit time.Duration
	// RereadAfterWait lists the queries whose reply can keep what the server found before
	// the wait, such as a list that is now empty. Only a read that does not block is right.
	RereadAfterWait []string
	// RegionField is the field of a request that names its region or datacenter.
	RegionField string
	// RegionsMethod lists the names of all regions or datacenters.
	RegionsMethod string

	forwardPrefixes []string // what a forwarding server puts before an error
	texts           []row
}

// Of returns the Spec of d.
func Of(d rpc.Dialect) (*Spec, error) {
	switch d {
	case rpc.Nomad:
		return &nomad, nil
	case rpc.Consul:
		return &consul, nil
	default:
		return nil, fmt.Errorf("%v is neither rpc.Nomad nor rpc.Consul", d)
	}
}

// IsStatus reports whether method is one with which clients learn about a server and its cluster.
func (s *Spec) IsStatus(method string) bool {
	return method == "Status.Leader" || method == "Status.Peers" || method == "Status.Ping" || method == s.RegionsMethod
}

// IsNomad reports whether s is Nomad's. It may be nil.
func (s *Spec) IsNomad() bool { return s == &nomad }

// IsConsul reports whether s is Consul's. It may be nil.
func (s *Spec) IsConsul() bool { return s == &consul }

// Other returns Consul's Spec for Nomad's, and Nomad's for Consul's.
func (s *Spec) Other() *Spec {
	if s == &nomad {
		return &consul
	}
	return &nomad
}
