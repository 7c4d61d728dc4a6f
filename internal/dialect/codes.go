package dialect

import (
	"errors"
	"slices"
	"strings"

	"github.com/punctual/punctual/rpc"
)

// maxCodes bounds the codes of one error.
const maxCodes = 16

// FormatCodes returns the names of the codes that err wraps, separated by spaces.
func FormatCodes(err error) string { return strings.Join(appendCodes(nil, err), " ") }

func appendCodes(names []string, err error) []string {
	switch err := err.(type) { //nolint:errorlint // errors.As would find only the first
	case rpc.Code:
		if name := err.Error(); name != "" && len(names) < maxCodes && !slices.Contains(names, name) {
			names = append(names, name)
		}
	case interface{ Unwrap() error }:
		names = appendCodes(names, err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			names = appendCodes(names, inner)
		}
	}
	return names
}

// WithCodes returns an error that matches class, which may be nil, and each of the codes that [FormatCodes] listed.
func WithCodes(class error, names string) error {
	all := []error{class}
	for name := range strings.FieldsSeq(names) {
		var code rpc.Code
		if len(all) <= maxCodes && code.UnmarshalText([]byte(name)) == nil {
			all = append(all, code)
		}
	}
	switch {
	case len(all) == 1:
		return class
	case len(all) == 2 && class == nil:
		return all[1]
	default:
		return errors.Join(all...)
	}
}
