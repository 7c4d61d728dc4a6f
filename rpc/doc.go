// Package rpc declares methods, and defines the errors that calling them can give.
//
// A declaration ties a method's name to its request and reply types, and says
// whether it may block ([Query]), is safe to repeat ([Read]) or changes something
// ([Write], [Idempotent]), or is a [Stream]. The client and the server share the same declarations.
package rpc
