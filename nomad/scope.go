package nomad

import (
	"cmp"

	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/query"
)

const (
	// DefaultNamespace is the namespace of a client whose [Config] names none.
	DefaultNamespace = "default"
	// AllNamespaces makes a list cover every namespace that the token may read.
	AllNamespaces = "*"
	// NoToken is the AuthToken of a request that sends no token, even if the client has one.
	NoToken credentials.Secret = "(no token)"
)

// Scope says where a request goes and on whose behalf. Every request embeds it.
// A field that is left empty takes the client's value.
type Scope struct {
	Region    string
	Namespace string
	AuthToken credentials.Secret
}

// SetIdentity implements [query.Identified].
func (s *Scope) SetIdentity(id query.Identity) {
	s.Region = cmp.Or(s.Region, id.Region)
	s.AuthToken = cmp.Or(s.AuthToken, credentials.Secret(id.Token))
	if s.AuthToken == NoToken {
		s.AuthToken = ""
	}
}

func (s *Scope) scope() Scope { return *s }

func (s *Scope) fillNamespace(namespace string) {
	s.Namespace = cmp.Or(s.Namespace, namespace)
}

// scoped is a pointer to a request that embeds Scope.
type scoped[Req any] interface {
	*Req
	fillNamespace(string)
	scope() Scope
}
