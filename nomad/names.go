package nomad

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// Nomad takes names exactly as they are given, and answers a mistyped one with nothing. A name
// cannot simply be cleaned, since "/app" and "Web" may exist. So when an answer is empty, the
// client asks whether the clean form exists, and says so if it does.

var isUUID = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`).MatchString

// trimName removes the spaces, quotes and brackets around a name, and slashes before it.
func trimName(name string) string {
	name = strings.TrimFunc(name, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'[]{}<>`, r) })
	return strings.TrimLeft(name, "/")
}

// cleanForms returns what may have been meant by name, likeliest first.
func cleanForms(name string, isPrefix bool) (forms []string) {
	trimmed := trimName(name)
	if !isPrefix {
		trimmed = strings.TrimRight(trimmed, "/")
	}
	if trimmed != name && (trimmed != "" || isPrefix) {
		forms = append(forms, trimmed)
	}
	if lower := strings.ToLower(trimmed); lower != trimmed {
		forms = append(forms, lower)
	}
	return forms
}

// named is a request that selects by a name, or by the start of one.
type named interface {
	name() (what string, value *string)
}

const prefixName = "prefix"

func (r *ListRequest) name() (string, *string)           { return prefixName, &r.Prefix }
func (r *JobRequest) name() (string, *string)            { return "job", &r.JobID }
func (r *JobAllocationsRequest) name() (string, *string) { return "job", &r.JobID }
func (r *ServiceRequest) name() (string, *string)        { return "service", &r.ServiceName }
func (r *VariableRequest) name() (string, *string)       { return "variable", &r.Path }

// isEmpty reports whether reply is one of this package's, depends on a name, and has nothing in it.
func isEmpty(reply any) bool {
	switch r := reply.(type) {
	case *JobReply:
		return r.Job == nil
	case *VariableReply:
		return r.Variable == nil
	case *ServiceListReply:
		return len(r.Namespaces) == 0
	case *sortedServiceReply:
		return len(r.Services) == 0
	case *registryReply:
		return len(r.Services) == 0
	case itemList:
		_, ok := r.firstItem()
		return !ok
	}
	return false
}

// checkNames fails if req, whose answer is empty, has a mistyped name or namespace.
func checkNames[Req, Reply any, PReq scoped[Req]](ctx context.Context, c *Client, m rpc.Method[Req, Reply], req Req) error {
	scope := PReq(&req).scope()
	if err := c.checkNamespace(ctx, scope); err != nil {
		return err
	}
	request, ok := any(&req).(named)
	if !ok {
		return nil
	}
	what, name := request.name()
	typed := *name
	if what != prefixName && scope.Namespace == AllNamespaces {
		return fmt.Errorf("%w: %s %q needs one namespace; %q is only for lists", rpc.ErrInvalid, what, typed, AllNamespaces)
	}
	any(&req).(query.Request).SetTimeToBlock(0)
	if paged, ok := any(&req).(pager); ok {
		_, perPage, token := paged.paging()
		if *token != "" {
			return nil // the first page was not empty
		}
		*perPage = 1
	}
	for _, *name = range cleanForms(typed, what == prefixName) {
		if reply, err := followUp(ctx, c, m, req); err == nil && !isEmpty(reply) {
			meant := *name
			if *name = typed; mayExist(ctx, c, m, req) {
				return nil
			}
			return &mistypedError{what, typed, meant}
		}
	}
	return nil
}

// mayExist reports whether req's name may be right although its answer is empty:
// a job can have no allocations, and a filter can leave nothing.
func mayExist[Req, Reply any](ctx context.Context, c *Client, m rpc.Method[Req, Reply], req Req) bool {
	var filter string
	switch r := any(&req).(type) {
	case *JobAllocationsRequest:
		reply, err := followUp(ctx, c, JobGet, JobRequest{Scope: r.Scope, JobID: r.JobID})
		return err != nil || !isEmpty(reply)
	case *ListRequest:
		filter, r.Filter = r.Filter, ""
	case *ServiceRequest:
		filter, r.Filter = r.Filter, ""
	}
	if filter == "" {
		return false
	}
	reply, err := followUp(ctx, c, m, req)
	return err != nil || !isEmpty(reply)
}

// checkNamespace fails if the scope's namespace does not exist, and its clean form does.
func (c *Client) checkNamespace(ctx context.Context, scope Scope) error {
	if len(cleanForms(scope.Namespace, false)) == 0 {
		return nil
	}
	clean := strings.TrimRight(trimName(scope.Namespace), "/")
	if clean == AllNamespaces {
		return &mistypedError{"namespace", scope.Namespace, clean}
	}
	reply, err := followUp(ctx, c, namespaceRead, namespaceReadRequest{Scope: scope})
	if err != nil || reply.has(scope.Namespace) {
		return nil
	}
	if meant := find(reply.Namespaces, func(n namespace) bool { return strings.EqualFold(n.Name, clean) }); meant != nil {
		return &mistypedError{"namespace", scope.Namespace, meant.Name}
	}
	return nil
}

// checkWrittenName is checkNames for a write, whose item is read by req.
func checkWrittenName[Req, Reply any, PReq interface {
	scoped[Req]
	named
}](ctx context.Context, c *Client, m rpc.Method[Req, Reply], req Req) error {
	PReq(&req).fillNamespace(c.namespace)
	namespace := PReq(&req).scope().Namespace
	if _, name := PReq(&req).name(); len(cleanForms(*name, false))+len(cleanForms(namespace, false)) == 0 && namespace != AllNamespaces {
		return nil
	}
	if reply, err := followUp(ctx, c, m, req); err != nil || !isEmpty(reply) {
		return nil
	}
	return checkNames[Req, Reply, PReq](ctx, c, m, req)
}

func (c *Client) checkVariablePath(ctx context.Context, req VariableApplyRequest) error {
	req.fillNamespace(c.namespace)
	path := req.Variable.Path
	err := checkWrittenName(ctx, c, VariableGet, VariableRequest{Scope: req.Scope, Path: path})
	if req.Op != VariableSet && req.Op != VariableCheckAndSet {
		return err
	}
	if mistyped, ok := errors.AsType[*mistypedError](err); ok && mistyped.what == "variable" && strings.EqualFold(path, mistyped.meant) {
		return nil // or two paths could never differ only by capitals
	}
	return err
}

// mistypedError says that a name matches nothing, and that a clean form of it does.
type mistypedError struct{ what, typed, meant string }

func (e *mistypedError) Error() string {
	return fmt.Sprintf("%v: %s %q matches nothing, but %q does; spaces, slashes, brackets and capitals are part of a name", rpc.ErrNotFound, e.what, e.typed, e.meant)
}

func (e *mistypedError) Unwrap() error { return rpc.ErrNotFound }
