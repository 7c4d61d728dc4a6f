package dialect

import "strings"

// Both returns the Spec of each product.
func Both() []*Spec { return []*Spec{&nomad, &consul} }

// ClassifyEither reads the body of an HTTP error, which is a server's text, without knowing the product.
func ClassifyEither(message string) Meaning {
	if meaning := nomad.Classify(message); meaning != (Meaning{}) {
		return meaning
	}
	return consul.Classify(message)
}

// IsConnectionLimit reports whether the body of a 429 says that this address has too many connections.
func IsConnectionLimit(message string) bool {
	return strings.HasPrefix(message, "Your IP is issuing too many concurrent connections")
}
