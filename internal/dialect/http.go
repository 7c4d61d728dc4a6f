package dialect

import (
	"strings"

	"github.com/punctual/punctual/rpc"
)

// Both returns the Spec of each product.
func Both() []*Spec { return []*Spec{&nomad, &consul} }

// ClassifyEither reads the body of an HTTP error, which is a server's text, without knowing the product.
func ClassifyEither(message string) Meaning {
	switch {
	// These come from an agent's HTTP layer. Over RPC, the same text would be a handler's own.
	case message == "no servers", message == "Server error authenticating request": // a Nomad client, and its Task API
		return Meaning{Class: rpc.ErrUnavailable, Refused: true}
	case startsWithWords(message, "rpc error: code = Unavailable"), startsWithWords(message, "rpc error: code = Canceled"): // Consul's gRPC
		return Meaning{Class: rpc.ErrUnavailable}
	}
	if meaning := nomad.Classify(message); meaning != (Meaning{}) {
		return meaning
	}
	return consul.Classify(message)
}

// IsConnectionLimit reports whether the body of a 429 says that this address has too many connections.
func IsConnectionLimit(message string) bool {
	return strings.HasPrefix(message, "Your IP is issuing too many concurrent connections")
}

// SaysACLsAreOff reads the body of Consul's refusal of a request to its ACL API.
func SaysACLsAreOff(message string) bool { return strings.HasPrefix(message, "ACL support disabled") }
