// Package codec reads and writes msgpack as Nomad and Consul do, within limits
// that make it safe to read from any peer.
//
// [Append] encodes a value. A [Scanner] finds where a value ends as its bytes
// arrive, and [Decode] then fills a Go value from them. Types map to the wire as
// they do in github.com/hashicorp/go-msgpack/v2, with its struct tags and its
// custom marshallers.
//
// A value may be as long as the caller of [Scanner.Scan] allows, up to 2 GiB. It
// may nest 100 arrays and maps, and decode to 32 times its length plus 64 MiB,
// unless [Value.WithMaxDecoded] sets another limit.
// Errors name the field at fault and never quote a value, which may be a secret.
package codec
