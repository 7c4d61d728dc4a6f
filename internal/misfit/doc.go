// Package misfit deals with request and reply types that compile, but would not carry the parts of
// package query: a field of Meta or Options is hidden or renamed, or a setter changes only a copy.
// It makes them work where it can, and otherwise names the cause.
//
// Each type is examined once. A type with no such fault costs one look-up for each message.
package misfit
