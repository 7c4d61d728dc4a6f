package rpc

import "github.com/punctual/punctual/query"

// Idempotent declares a write that is sent again like a read, whatever became of earlier attempts.
//
// A write is idempotent only if a copy that arrives after later writes does nothing. A
// check-and-set is, and so is a write whose server.RequestID the store records with it. A plain "set" is not: a late copy would undo the writes in between.
//
// If the call fails after any attempt that may have applied, its outcome is [Unknown], even
// when the last attempt was refused. So an [ErrConflict] with that outcome may have been caused
// by the call's own first copy.
func Idempotent[Req, Reply any, PReq interface {
	*Req
	query.Request
}](name string) Method[Req, Reply] {
	mustDeclare[Req, Reply](name)
	return method[Req, Reply]{name, KindIdempotent}
}
