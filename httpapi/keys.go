package httpapi

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/rpc"
)

// keys is one key of Consul's KV store, or all that begin with name.
type keys struct {
	scope
	name   string
	prefix bool
}

// scope is where a key is. A field is empty if the request leaves it to the agent or the token.
type scope struct{ datacenter, namespace, partition string }

// mayCover reports whether key may be one of k. A scope that is left open may be any.
func (k keys) mayCover(key keys) bool {
	mayEqual := func(a, b string) bool { return a == "" || b == "" || a == "*" || strings.EqualFold(a, b) }
	return k.hasName(key.name) && mayEqual(k.datacenter, key.datacenter) && mayEqual(k.namespace, key.namespace) && mayEqual(k.partition, key.partition)
}

func (k keys) hasName(name string) bool {
	return name == k.name || k.prefix && strings.HasPrefix(name, k.name)
}

// lockChange is what a write does to the locks on some keys.
type lockChange struct {
	keys
	acquires bool   // one key; or else it frees them
	session  string // empty for a delete, which frees the keys whoever holds them
}

// frees reports whether c certainly ends the lock that held acquired.
func (c lockChange) frees(held lockChange) bool {
	if c.acquires || !c.hasName(held.name) {
		return false
	}
	if c.session == "" {
		return c.scope == held.scope
	}
	return strings.EqualFold(c.session, held.session) // a session's ID is unique in all scopes
}

// describeKeys finds the keys and locks that the request's URL names.
func (r *request) describeKeys(verb string) {
	if r.api.Has(dialect.EndsSession) && r.Kind == rpc.KindWrite && r.api.Argument != "" {
		r.lockChanges = []lockChange{{keys: keys{prefix: true}, session: r.api.Argument}}
	}
	if !r.api.Has(dialect.Key) {
		return
	}
	key := keys{scope: r.scope(), name: r.api.Argument}
	switch params := r.params; {
	case r.Kind != rpc.KindWrite:
		key.prefix = params.Has("recurse") || params.Has("keys")
		r.reads = []keys{key}
	case verb == http.MethodDelete:
		key.prefix = params.Has("recurse")
		r.lockChanges = []lockChange{{keys: key}}
	case params.Get("acquire") != "":
		r.lockChanges = []lockChange{{keys: key, acquires: true, session: params.Get("acquire")}}
	case params.Get("release") != "":
		r.lockChanges = []lockChange{{keys: key, session: params.Get("release")}}
	}
}

// describeTransaction finds the keys and locks that the body of a transaction names. One that cannot be read is left to the server.
func (r *request) describeTransaction(body *requestBody) {
	if !r.api.Has(dialect.Transaction) || body == nil || body.get == nil {
		return
	}
	text, err := body.get()
	if err != nil {
		return
	}
	defer text.Close()
	var operations []struct {
		KV      struct{ Verb, Key, Session, Namespace, Partition string }
		Session struct {
			Verb    string
			Session struct{ ID string }
		}
	}
	if json.NewDecoder(io.LimitReader(text, maxKeptBody)).Decode(&operations) != nil {
		return
	}
	outer := r.scope()
	for _, operation := range operations {
		if ended := operation.Session; ended.Verb == "delete" && ended.Session.ID != "" {
			r.lockChanges = append(r.lockChanges, lockChange{keys: keys{prefix: true}, session: ended.Session.ID})
		}
		op := operation.KV
		key := keys{
			scope: scope{outer.datacenter, cmp.Or(op.Namespace, outer.namespace), cmp.Or(op.Partition, outer.partition)},
			name:  op.Key, prefix: strings.HasSuffix(op.Verb, "-tree"),
		}
		switch op.Verb {
		case "get", "get-or-empty", "get-tree", "check-session", "check-index":
			r.reads = append(r.reads, key)
		case "lock", "unlock":
			r.lockChanges = append(r.lockChanges, lockChange{keys: key, acquires: op.Verb == "lock", session: op.Session})
		case "delete", "delete-cas", "delete-tree":
			r.lockChanges = append(r.lockChanges, lockChange{keys: key})
		}
	}
}

func (r *request) scope() scope {
	header := r.original.Header
	return scope{
		datacenter: r.params.Get("dc"),
		namespace:  cmp.Or(r.params.Get("ns"), header.Get("X-Consul-Namespace")),
		partition:  cmp.Or(r.params.Get("partition"), header.Get("X-Consul-Partition")),
	}
}
