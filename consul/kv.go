package consul

import (
	"context"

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
