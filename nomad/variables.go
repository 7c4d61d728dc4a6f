package nomad

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// The methods for variables. Before Nomad 1.4 they fail with [rpc.ErrUnknownMethod].
var (
	VariableList  = rpc.Query[ListRequest, VariableListReply]("Variables.List")
	VariableGet   = rpc.Query[VariableRequest, VariableReply]("Variables.Read")
	VariableApply = rpc.Write[VariableApplyRequest, VariableApplyReply]("Variables.Apply")
)

// Variables lists variables, without their items. Those that the token may not
// list are left out, with no error.
func (c *Client) Variables(ctx context.Context, req ListRequest) (*VariableListReply, error) {
	return Call(ctx, c, VariableList, req)
}

// WatchVariables follows [Client.Variables].
func (c *Client) WatchVariables(ctx context.Context, req ListRequest, opts ...client.WatchOption) Updates[VariableListReply] {
	return Watch(ctx, c, VariableList, req, opts...)
}

// Variable reads one variable.
func (c *Client) Variable(ctx context.Context, req VariableRequest) (*VariableReply, error) {
	return Call(ctx, c, VariableGet, req)
}

// WatchVariable follows [Client.Variable].
func (c *Client) WatchVariable(ctx context.Context, req VariableRequest, opts ...client.WatchOption) Updates[VariableReply] {
	return Watch(ctx, c, VariableGet, req, opts...)
}

// ApplyVariable writes or deletes a variable. Nomad reports a lost check-and-set
// in its reply; here it is an error, with a [*VariableConflictError] in its chain.
func (c *Client) ApplyVariable(ctx context.Context, req VariableApplyRequest) (*VariableApplyReply, error) {
	if err := c.checkVariablePath(ctx, req); err != nil {
		return nil, notApplied(VariableApply.Name(), err)
	}
	reply, err := Call(ctx, c, VariableApply, req)
	if err != nil {
		return nil, err
	}
	switch reply.Result {
	case "ok":
		return reply, nil
	case "conflict", "conflict-redacted":
		conflict := &VariableConflictError{Path: req.Variable.Path}
		if reply.Conflict != nil && reply.Conflict.ModifyIndex != 0 {
			conflict.Current = reply.Conflict
		}
		return nil, notApplied(VariableApply.Name(), conflict)
	default:
		return nil, &rpc.Error{Method: VariableApply.Name(), Cause: fmt.Errorf("the server's result is %q", reply.Result)}
	}
}

// VariableListReply is a page of variables.
type VariableListReply struct {
	ListMeta
	Variables []Variable `codec:"Data"`
}

// VariableRequest asks for one variable.
type VariableRequest struct {
	query.Options
	Scope
	Path string
}

// VariableReply has the variable, or nil if there is none.
type VariableReply struct {
	query.Meta
	Variable *Variable `codec:"Data"`
}

// VariableOp is what a [VariableApplyRequest] does.
type VariableOp string

// The checked operations apply only if the stored variable has the ModifyIndex of
// the one in the request; 0 stands for no variable.
const (
	VariableSet            VariableOp = "set"
	VariableCheckAndSet    VariableOp = "cas"
	VariableDelete         VariableOp = "delete"
	VariableCheckAndDelete VariableOp = "delete-cas"
)

// VariableApplyRequest writes or deletes a variable. A namespace that is set on
// only one of the request and the variable holds for both.
type VariableApplyRequest struct {
	query.NoWait
	Scope
	Op       VariableOp
	Variable Variable `codec:"Var"`
}

func (r *VariableApplyRequest) fillNamespace(namespace string) {
	r.Namespace = cmp.Or(r.Namespace, r.Variable.Namespace, namespace)
	r.Variable.Namespace = cmp.Or(r.Variable.Namespace, r.Namespace)
}

// validate refuses to write a path that only the RPC port would store, and Nomad's own tools could not read.
func (r *VariableApplyRequest) validate() error {
	path := r.Variable.Path
	if (r.Op == VariableSet || r.Op == VariableCheckAndSet) && (strings.Trim(path, "/") != path || strings.Contains(path, "//")) {
		return fmt.Errorf("%w: Nomad's own tools cannot read the variable %q; leave out a slash at either end, and a double slash", rpc.ErrInvalid, path)
	}
	return nil
}

// VariableApplyReply is the result of a [VariableApplyRequest].
type VariableApplyReply struct {
	Index    uint64
	Variable *Variable `codec:"Output"` // as it was stored; nil after a delete

	// [Client.ApplyVariable] turns any Result but "ok" into an error.
	Result   string
	Conflict *Variable
}

// Variable is a set of items that Nomad stores encrypted.
type Variable struct {
	Namespace   string
	Path        string
	Items       map[string]string // never empty, but left out of a list
	CreateTime  int64             // Unix nanoseconds
	ModifyTime  int64             // Unix nanoseconds
	CreateIndex uint64
	ModifyIndex uint64
}

// VariableConflictError says that a checked operation found another version of
// the variable, and changed nothing. It matches [rpc.ErrConflict].
type VariableConflictError struct {
	Path string
	// Current is the stored variable, or nil if there is none. It has no items
	// if the token may not read them.
	Current *Variable
}

// Error names the variable and its index, never its items.
func (e *VariableConflictError) Error() string {
	if e.Current == nil {
		return fmt.Sprintf("%v: variable %q does not exist", rpc.ErrConflict, e.Path)
	}
	return fmt.Sprintf("%v: variable %q is at index %d", rpc.ErrConflict, e.Path, e.Current.ModifyIndex)
}

// Unwrap returns [rpc.ErrConflict].
func (e *VariableConflictError) Unwrap() error { return rpc.ErrConflict }
