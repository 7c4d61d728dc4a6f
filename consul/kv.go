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

// The methods for the key-value store.
var (
	KeyGet   = rpc.Query[KeyRequest, KeyReply]("KVS.Get")
	KeyList  = rpc.Query[KeyListRequest, KeyListReply]("KVS.List")
	KeyApply = rpc.Write[KeyApplyRequest, bool]("KVS.Apply")
)

// Key reads one key. A leading slash is part of a key: if "/a" is missing and "a" exists, the error
// is [rpc.ErrInvalid]. That goes for every method that takes a key or a prefix, and for surrounding space.
func (c *Client) Key(ctx context.Context, req KeyRequest) (*KeyReply, error) {
	return keyLookup.call(ctx, c, req)
}

// WatchKey follows [Client.Key].
func (c *Client) WatchKey(ctx context.Context, req KeyRequest, opts ...client.WatchOption) Updates[KeyReply] {
	return keyLookup.watch(ctx, c, req, opts)
}

// Keys lists the keys under a prefix, with their values. Keys that the token may
// not read are left out, with no error.
func (c *Client) Keys(ctx context.Context, req KeyListRequest) (*KeyListReply, error) {
	return prefixLookup.call(ctx, c, req)
}

// WatchKeys follows [Client.Keys].
func (c *Client) WatchKeys(ctx context.Context, req KeyListRequest, opts ...client.WatchOption) Updates[KeyListReply] {
	return prefixLookup.watch(ctx, c, req, opts)
}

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

// KeyRequest asks for one key.
type KeyRequest struct {
	query.Options
	Scope
	Key string
	// RequireConsistent makes the leader confirm with a quorum that it still leads.
	RequireConsistent bool
}

// KeyReply has the key, if there is one: see [KeyReply.Entry].
type KeyReply struct {
	query.Meta
	Entries []Entry // one at most
}

// Entry returns the key, or nil if it does not exist.
func (r *KeyReply) Entry() *Entry {
	if len(r.Entries) == 0 {
		return nil
	}
	return &r.Entries[0]
}

// KeyListRequest asks for the keys that start with Prefix, or for all.
// RequireConsistent is as in [KeyRequest].
type KeyListRequest struct {
	query.Options
	Scope
	Prefix            string `codec:"Key"`
	RequireConsistent bool
}

// KeyListReply has keys, sorted by name.
type KeyListReply struct {
	query.Meta
	Entries []Entry
	// ResultsFilteredByACLs says that something was left out because the token may not read it.
	// Consul sets it from 1.11 on, and only for a request that has a token.
	ResultsFilteredByACLs bool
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

// Entry is a key and its value.
type Entry struct {
	Key         string
	Value       []byte
	Flags       uint64 // the writer's own; Consul gives them no meaning
	Session     string // the session that holds the key's lock, if any
	LockIndex   uint64 // how often the lock has been taken
	CreateIndex uint64
	ModifyIndex uint64
}
