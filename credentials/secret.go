package credentials

import (
	"fmt"
	"io"
	"log/slog"
	"strconv"
)

// Secret is a string that fmt, log/slog and encoding/json show masked, and that
// travels to a server as a plain string. string(s) gives the value.
//
// The fmt package does not ask a value to format itself when it sits in an
// unexported field or meets a verb that go vet rejects (%p, %w). To store a
// token, prefer a [TokenSource], which cannot be printed at all.
type Secret string

// Secret must never gain a Text or Binary marshaller: msgpack would send the mask.

// String returns a mask, or "" for an empty secret.
func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return "[redacted]"
}

// Format writes the mask, whatever the verb.
func (s Secret) Format(f fmt.State, verb rune) {
	mask := s.String()
	if verb == 'q' || verb == 'v' && f.Flag('#') {
		mask = strconv.Quote(mask)
	}
	_, _ = io.WriteString(f, mask)
}

// LogValue returns the mask.
func (s Secret) LogValue() slog.Value { return slog.StringValue(s.String()) }

// MarshalJSON returns the mask as a JSON string.
func (s Secret) MarshalJSON() ([]byte, error) { return strconv.AppendQuote(nil, s.String()), nil }
