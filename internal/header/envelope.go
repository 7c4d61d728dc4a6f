package header

import (
	"encoding/binary"
	"fmt"

	"github.com/punctual/punctual/internal/codec"
	"github.com/punctual/punctual/internal/diff"
	"github.com/punctual/punctual/internal/requestid"
)

const (
	// maxMetadataBytes bounds a call's metadata. Each entry counts its key, its value and entryCost.
	maxMetadataBytes = 8 << 10
	entryCost        = 16
)

// Envelope is the optional keys that only package client and package server exchange.
// A client sends none until a reply on the connection has had a stamp.
type Envelope struct {
	// Of a request.
	Expiry    uint64 // the stamp after which a write must not begin; 0 for none
	RequestID string
	Metadata  map[string]string
	Base      uint64 // the digest of the contents that a watch holds; 0 for none

	// Of a reply.
	Stamped  bool
	Stamp    uint64 // the server's clock, in nanoseconds; 0 if its writes do not expire
	Codes    string // of the error, separated by spaces
	Finished bool   // the stream is complete, and must not be opened again

	// Of a topic's reply.
	Version    diff.Version
	Difference bool // the body is the steps that build the reply from the request's Base
}

// AppendTo adds the keys that are set to the header that starts at dst[start], and ends where dst does.
func (e *Envelope) AppendTo(dst []byte, start int) []byte {
	key := func(name string) []byte {
		dst[start]++ // every header is a fixmap with room to spare
		return appendString(dst, name)
	}
	if e.Expiry != 0 {
		dst = appendUint(key("Expiry"), e.Expiry)
	}
	if e.RequestID != "" {
		dst = appendString(key("RequestID"), e.RequestID)
	}
	if len(e.Metadata) > 0 {
		dst = binary.BigEndian.AppendUint16(append(key("Metadata"), 0xde), uint16(len(e.Metadata)))
		for name, value := range e.Metadata {
			dst = appendString(appendString(dst, name), value)
		}
	}
	if e.Base != 0 {
		dst = appendUint(key("Base"), e.Base)
	}
	if e.Version.Length != 0 {
		dst = appendUint(key("Digest"), e.Version.Digest)
		dst = appendUint(key("Length"), e.Version.Length)
	}
	if e.Difference {
		dst = append(key("Difference"), trueValue...)
	}
	if e.Stamped {
		dst = appendUint(key("Stamp"), e.Stamp)
	}
	if e.Codes != "" {
		dst = appendString(key("Codes"), e.Codes)
	}
	if e.Finished {
		dst = append(key("Finished"), trueValue...)
	}
	return dst
}

// CheckMetadata refuses metadata that is over the limit.
func CheckMetadata(metadata map[string]string) error {
	size := 0
	for name, value := range metadata {
		size += len(name) + len(value) + entryCost
	}
	if size > maxMetadataBytes {
		return fmt.Errorf("%w: the metadata has %d bytes, and the limit is %d", codec.ErrTooLarge, size, maxMetadataBytes)
	}
	return nil
}

// cut reads the value of a key, or skips it if the key is not the envelope's.
func (e *Envelope) cut(key, b []byte) (rest []byte, ok bool) {
	var text []byte
	switch string(key) {
	case "Expiry":
		e.Expiry, rest, ok = cutUint(b)
	case "Stamp":
		e.Stamp, rest, ok = cutUint(b)
		e.Stamped = true
	case "RequestID":
		text, rest, ok = cutString(b)
		e.RequestID, ok = string(text), ok && len(text) <= requestid.MaxLength
	case "Codes":
		text, rest, ok = cutString(b)
		e.Codes = string(text)
	case "Metadata":
		e.Metadata, rest, ok = cutMetadata(b)
	case "Base":
		e.Base, rest, ok = cutUint(b)
	case "Digest":
		e.Version.Digest, rest, ok = cutUint(b)
	case "Length":
		e.Version.Length, rest, ok = cutUint(b)
	case "Difference":
		e.Difference = startsWithTrue(b)
		rest, ok = cutValue(b)
	case "Finished":
		e.Finished = startsWithTrue(b)
		fallthrough
	default:
		rest, ok = cutValue(b)
	}
	return rest, ok
}

func cutMetadata(b []byte) (metadata map[string]string, rest []byte, ok bool) {
	entries, rest, ok := cutMap(b)
	if !ok || entries > maxMetadataBytes/entryCost {
		return nil, nil, false
	}
	metadata = make(map[string]string, entries)
	for ; ok && entries > 0; entries-- {
		var name, value []byte
		if name, rest, ok = cutString(rest); ok {
			value, rest, ok = cutString(rest)
			metadata[string(name)] = string(value)
		}
	}
	return metadata, rest, ok && CheckMetadata(metadata) == nil
}
