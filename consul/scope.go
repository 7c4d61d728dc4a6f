package consul

import (
	"cmp"
	"strings"

	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/query"
)

// Scope says where a request goes and on whose behalf. Every request embeds it.
// A field that is left empty takes the client's value.
type Scope struct {
	Datacenter string
	Token      credentials.Secret
}

// SetIdentity implements [query.Identified].
func (s *Scope) SetIdentity(id query.Identity) {
	s.Datacenter = cmp.Or(cleanDatacenter(s.Datacenter), id.Region)
	s.Token = cmp.Or(s.Token, credentials.Secret(id.Token))
}

// cleanDatacenter spells a name as servers do. They put their own in lower case, and compare exactly.
func cleanDatacenter(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
