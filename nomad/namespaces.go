package nomad

import (
	"slices"

	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// The namespaces that a token has any right in. A stale namespaceRead, unlike a query, is never
// passed on to the leader, so it tells what the server in use knows.
var (
	namespaceQuery = rpc.Query[ListRequest, namespaceList]("Namespace.ListNamespaces")
	namespaceRead  = rpc.Read[namespaceReadRequest, namespaceList](namespaceQuery.Name())
)

type namespaceReadRequest struct {
	query.NoWait
	Scope
	AllowStale bool
}

type namespaceList struct {
	query.Meta
	Namespaces []namespace
}

type namespace struct {
	Name        string
	CreateIndex uint64
}

func (l *namespaceList) has(name string) bool {
	return slices.ContainsFunc(l.Namespaces, func(n namespace) bool { return n.Name == name })
}

// notIn returns the namespaces that other lacks.
func (l *namespaceList) notIn(other *namespaceList) []namespace {
	known := make(map[string]bool, len(other.Namespaces))
	for _, n := range other.Namespaces {
		known[n.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(l.Namespaces), func(n namespace) bool { return known[n.Name] })
}
