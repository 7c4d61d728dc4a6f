package consul

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// PutKey creates a key or replaces its value and flags. Like the HTTP API, it refuses a value of over
// 512 KiB, and a key that no URL can name. If the agents allow larger values, send [KeyApply].
func (c *Client) PutKey(ctx context.Context, req KeyPutRequest) error {
	if err := req.validate(); err != nil {
		return notApplied(err)
	}
	if err := keyLookup.checkWrite(ctx, c, KeyRequest{Scope: req.Scope, Key: req.Key}); err != nil {
		return err
	}
	entry := Entry{Key: req.Key, Value: req.Value, Flags: req.Flags, ModifyIndex: req.ModifyIndex}
	if req.EnforceIndex {
		return c.checkAndSet(ctx, KeyApplyRequest{Scope: req.Scope, Op: "cas", Entry: entry})
	}
	return c.apply(ctx, KeyApplyRequest{Scope: req.Scope, Op: "set", Entry: entry})
}

// DeleteKey removes a key. One that does not exist is neither an error nor a conflict.
func (c *Client) DeleteKey(ctx context.Context, req KeyDeleteRequest) error {
	if err := keyLookup.checkWrite(ctx, c, KeyRequest{Scope: req.Scope, Key: req.Key}); err != nil {
		return err
	}
	entry := Entry{Key: req.Key, ModifyIndex: req.ModifyIndex}
	if req.EnforceIndex {
		return c.checkAndSet(ctx, KeyApplyRequest{Scope: req.Scope, Op: "delete-cas", Entry: entry})
	}
	return c.apply(ctx, KeyApplyRequest{Scope: req.Scope, Op: "delete", Entry: entry})
}

// DeleteKeys removes every key under a prefix. It refuses an empty one, which
// would empty the store; to do that, send [KeyApply].
func (c *Client) DeleteKeys(ctx context.Context, req KeyDeletePrefixRequest) error {
	if req.Prefix == "" {
		return notApplied(errors.New("an empty prefix would delete every key"))
	}
	if err := prefixLookup.checkWrite(ctx, c, KeyListRequest{Scope: req.Scope, Prefix: req.Prefix}); err != nil {
		return err
	}
	return c.apply(ctx, KeyApplyRequest{Scope: req.Scope, Op: "delete-tree", Entry: Entry{Key: req.Prefix}})
}

// apply ignores the reply, which is false when a plain write succeeds.
func (c *Client) apply(ctx context.Context, req KeyApplyRequest) error {
	if req.Entry.ModifyIndex != 0 {
		return notApplied(errors.New("ModifyIndex is set without EnforceIndex, so nothing would be checked"))
	}
	_, err := client.Call(ctx, c.rpc, KeyApply, req)
	return err
}

func (c *Client) checkAndSet(ctx context.Context, req KeyApplyRequest) error {
	applied, err := value(client.Call(ctx, c.rpc, KeyApply, req))
	if err == nil && !applied {
		return notApplied(fmt.Errorf("%w: key %q is not at index %d", rpc.ErrConflict, req.Entry.Key, req.Entry.ModifyIndex))
	}
	return err
}

func notApplied(cause error) error {
	return &rpc.Error{Method: KeyApply.Name(), Outcome: rpc.NotApplied, Cause: cause}
}

// KeyPutRequest creates or replaces a key.
type KeyPutRequest struct {
	Scope
	Key   string
	Value []byte
	Flags uint64

	// EnforceIndex makes the write a check-and-set. It fails with [rpc.ErrConflict]
	// unless the stored key has this ModifyIndex; 0 stands for no key.
	EnforceIndex bool
	ModifyIndex  uint64
}

// maxValueBytes is the default of the agents' kv_max_value_size.
const maxValueBytes = 512 << 10

// validate refuses what only the RPC port would store, and Consul's own tools could not read or import.
func (r *KeyPutRequest) validate() error {
	switch inURL := "/" + strings.TrimSuffix(r.Key, "/"); {
	case r.Key == "":
		return fmt.Errorf("%w: the key is empty", rpc.ErrInvalid)
	case r.Key[0] == '/' || path.Clean(inURL) != inURL:
		return fmt.Errorf(`%w: Consul's own tools cannot read the key %q; leave out a leading slash, a double slash, "." and ".."`, rpc.ErrInvalid, r.Key)
	case strings.ContainsFunc(r.Key, func(c rune) bool { return !unicode.IsPrint(c) }):
		return fmt.Errorf("%w: Consul's own tools cannot read the key %q, which has a character that does not print", rpc.ErrInvalid, r.Key)
	case len(r.Value) > maxValueBytes:
		return fmt.Errorf("%w: the value has %d bytes, and Consul's own tools import at most %d", rpc.ErrTooLarge, len(r.Value), maxValueBytes)
	}
	return nil
}

// KeyDeleteRequest removes a key.
type KeyDeleteRequest struct {
	Scope
	Key string

	// EnforceIndex makes the write a check-and-set. It fails with [rpc.ErrConflict]
	// if the key exists with another ModifyIndex.
	EnforceIndex bool
	ModifyIndex  uint64
}

// KeyDeletePrefixRequest removes the keys that start with Prefix.
type KeyDeletePrefixRequest struct {
	Scope
	Prefix string
}

// KeyApplyRequest is any write to the store, as it travels. The reply means
// something only for a check-and-set, where false means a conflict.
type KeyApplyRequest struct {
	query.NoWait
	Scope
	Op    string // set, cas, delete, delete-cas or delete-tree
	Entry Entry  `codec:"DirEnt"`
}
