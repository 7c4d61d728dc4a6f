package query

import (
	"fmt"
	"log/slog"
)

// Identity says who calls, and which region (Nomad) or datacenter (Consul) is
// meant. The fmt and log/slog packages print it with the token masked.
//
// Do not embed it in a request: its Token is never sent. Implement [Identified] instead.
type Identity struct {
	Token  string `json:"-"`
	Region string
}

// Identified is implemented by requests that carry an [Identity]. The client
// calls SetIdentity on each attempt's copy. It should fill only the fields that
// are empty, so that a value that the caller set wins. It needs a pointer receiver.
type Identified interface {
	SetIdentity(Identity)
}

// String describes the identity without its token.
func (id Identity) String() string {
	token := ""
	if id.Token != "" {
		token = "[redacted]"
	}
	return "{Token:" + token + " Region:" + id.Region + "}"
}

// Format prints [Identity.String] for every verb, %#v included.
func (id Identity) Format(f fmt.State, _ rune) { fmt.Fprint(f, id.String()) }

// LogValue is [Identity.String] for log/slog.
func (id Identity) LogValue() slog.Value { return slog.StringValue(id.String()) }
