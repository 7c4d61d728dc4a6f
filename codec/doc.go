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
//
// # Limits
//
// Decoded size counts what the target type would hold: strings, slice elements, pointees and map tables. It does
// not count the allocator's rounding, go-msgpack's scratch memory, or what a custom unmarshaller allocates.
//
// The default admits 100,000 small objects decoded into any, or 60,000 empty rows of 1 KiB each. Raise
// MaxDecodedBytes in client.Config or server.Config for larger data of that kind. The limit applies to each
// message, so lower it on a server whose clients you do not trust.
//
// In an error, map keys are quoted and cut at 64 bytes. An unmarshaller's own error is left out of the text, and
// is found by errors.Is and errors.As.
//
//	malformed message: field Jobs[3].Priority: got a string, want int
//	cannot encode: field Job.Done: type chan int is not supported
//
// # Types on the wire
//
// The bytes are those of go-msgpack/v2 with TimeNotBuiltin, RawToString, MapType = map[string]any and no WriteExt.
// A property test and FuzzDecode compare the two. A map is sorted by its encoded keys.
//
//   - struct: a map, sorted by key. A field's key is its codec tag, else its json tag, else its name. Embedded
//     structs are flattened. Unknown keys are skipped, unless the struct keeps them.
//   - string, []byte, [N]byte: a string. The str8 and bin formats are read, but never written.
//   - time.Time, a type with MarshalBinary and UnmarshalBinary: a string that holds its binary form.
//   - a struct that exports no field and has MarshalText and UnmarshalText, such as big.Int: a string that holds
//     its text; an empty map for its zero value. With only some other marshaller, it is an error.
//   - nil pointer, slice or map: nil, which decodes to the zero value of any type.
//   - any: read as bool, int64, uint64, float64, string, []any or map[string]any.
//   - unexported, func and complex fields: left out.
//   - a Selfer, MissingFielder, MapBySlice or RawExt; a toarray or number-keyed struct: handed to a pooled
//     go-msgpack encoder or decoder, with all that it holds.
//
// Outside the types in that last item, this package differs from go-msgpack where that would lose data or guess:
//
//   - Each element of a map starts at zero. go-msgpack reuses one struct, so entries inherit fields and share
//     slices.
//   - A slice, interface or map entry that already has a value is replaced, and not decoded into.
//   - These are ErrMalformed: an array for a struct, string or map; a map for a slice; a nil key; a uint64 that is
//     too large for an int64; a string or an array that is too long for a Go array; and the timestamp extension
//     (-1), which the servers never send.
//   - A struct that exports no field, and has a marshaller for text or JSON, is sent as its text or fails.
//     go-msgpack sends it empty.
//   - It is an error to encode a func inside any, or a channel, even a nil one.
//
// # Keeping unknown fields
//
// An exported []byte field tagged keep:"unknown" holds the fields that its struct does not declare. Decode fills
// it, and Append puts its contents back, so a value that is read and written back keeps them. The field itself is
// not sent. nomad.Job has one.
//
// It also covers the structs inside that struct: those held directly or by pointer, and those in a slice if they
// have a Name field, by which they are matched after an edit. Structs in a map, or in a slice with no Name, need
// such a field of their own.
//
// The kept bytes are about as long as they were on the wire, and count against the limit on decoded size.
// Collecting them takes scratch memory, which does not: 48 bytes for each entry of a map, and 24 for each element
// of a list of named structs.
//
// # Memory
//
// In a value of over 2 KiB, strings of up to 128 bytes are cut from shared blocks of 2 KiB. Keeping one such
// string keeps its block, so use strings.Clone if you keep a few strings from each of many replies.
package codec
