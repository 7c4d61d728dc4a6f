package rpc

import (
	"fmt"
	"strings"
)

// Code is an error of your own that [errors.Is] matches across the wire. If a handler on package
// server returns an error that wraps it, so does the caller's. Codes with the same name are equal.
//
// A code says nothing of whether to retry, or of what became of a write.
type Code struct{ name string }

// NewCode panics unless name has 1 to 64 letters, digits, and the characters "_", "-" and ".".
func NewCode(name string) Code {
	var code Code
	if err := code.UnmarshalText([]byte(name)); err != nil {
		panic(err)
	}
	return code
}

// Error is the code's name.
func (c Code) Error() string { return c.name }

// MarshalText returns the code's name.
func (c Code) MarshalText() ([]byte, error) { return []byte(c.name), nil }

// UnmarshalText is [NewCode] for a name that may be wrong.
func (c *Code) UnmarshalText(text []byte) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
	name := string(text)
	if name == "" || len(name) > 64 || strings.Trim(name, allowed) != "" {
		return fmt.Errorf("rpc: %.80q is not a code: use 1 to 64 letters, digits, dots, hyphens and underscores", name)
	}
	c.name = name
	return nil
}
