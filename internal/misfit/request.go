package misfit

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/punctual/punctual/query"
)

// A Request describes a request type that may drop its wait or its identity.
// It is nil for any other type, and its methods then do nothing.
type Request struct {
	owner           reflect.Type
	waitByValue     bool                  // SetTimeToBlock has a value receiver
	identityByValue bool                  // SetIdentity has one
	identities      []reflect.StructField // of type query.Identity, whose Token is never encoded
}

// requests maps a nil pointer of a type to its *Request.
var requests sync.Map

// RequestOf describes Req.
func RequestOf[Req any]() *Request {
	r, ok := requests.Load((*Req)(nil))
	if !ok {
		r, _ = requests.LoadOrStore((*Req)(nil), examineRequest(reflect.TypeFor[Req]()))
	}
	return r.(*Request)
}

func examineRequest(t reflect.Type) *Request {
	_, waitByValue := t.MethodByName("SetTimeToBlock")
	r := &Request{
		owner:           t,
		waitByValue:     waitByValue && reflect.PointerTo(t).Implements(reflect.TypeFor[query.Blocking]()),
		identityByValue: t.Implements(reflect.TypeFor[query.Identified]()),
	}
	if t.Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(t) {
			if field.Type == reflect.TypeFor[query.Identity]() || field.Type == reflect.TypeFor[*query.Identity]() {
				r.identities = append(r.identities, field)
			}
		}
	}
	if !r.waitByValue && !r.identityByValue && r.identities == nil {
		return nil
	}
	return r
}

// CheckWait fails if SetTimeToBlock(wait) has left req as it was: asking for before.
func (r *Request) CheckWait(req query.Request, before, wait time.Duration) error {
	if r == nil || !r.waitByValue || before == 0 || before == wait || req.TimeToBlock() != before {
		return nil
	}
	return r.changesACopy("SetTimeToBlock")
}

// CheckIdentity fails if req, whose bytes are encoded, would go without a token that it was
// meant to have. given is what SetIdentity got, and configured says whether the client has an Identity.
func (r *Request) CheckIdentity(req any, encoded []byte, given query.Identity, configured bool) error {
	if r == nil {
		return nil
	}
	lacks := func(s string) bool { return !bytes.Contains(encoded, []byte(s)) }
	if r.identityByValue && lacks(cmp.Or(given.Token, given.Region)) {
		return r.changesACopy("SetIdentity")
	}
	_, identified := req.(query.Identified)
	for _, field := range r.identities {
		if lacks(tokenAt(req, field.Index)) || field.Anonymous && configured && !identified {
			return fmt.Errorf("%v holds a query.Identity, whose token is never sent: "+
				"give it a field for the token and a SetIdentity method, or embed nomad.Scope or consul.Scope", r.owner)
		}
	}
	return nil
}

// tokenAt returns the token of the query.Identity at index in *req, or "" if a nil pointer is in the way.
func tokenAt(req any, index []int) string {
	identity, err := reflect.ValueOf(req).Elem().FieldByIndexErr(index)
	if identity = reflect.Indirect(identity); err != nil || !identity.IsValid() {
		return ""
	}
	return identity.FieldByName("Token").String()
}

func (r *Request) changesACopy(method string) error {
	return fmt.Errorf("the %s method of %v has a value receiver, so it changes only a copy: give it a pointer receiver", method, r.owner)
}
