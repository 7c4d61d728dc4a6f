package credentials

import (
	"encoding/json"
	"errors"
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

const mask = "[redacted]"

var errMasked = errors.New("this is the mask of a secret, not its value; to save a credentials.Secret, convert it to a string first")

// String returns a mask, or "" for an empty secret.
func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return mask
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

// UnmarshalJSON reads a JSON string. It refuses the mask, which would pass for the secret.
func (s *Secret) UnmarshalJSON(text []byte) error {
	value := string(*s)
	if err := json.Unmarshal(text, &value); err != nil {
		return err
	}
	if value == mask {
		return errMasked
	}
	*s = Secret(value)
	return nil
}
