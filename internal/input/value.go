// Package input reads addresses, lists, variables and flags as people type them, for the library, the proxy and the doctor.
package input

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Clean removes the space and the quotes around a value. A file of variables that
// no shell reads leaves its quotes in, and one saved on Windows a carriage return.
func Clean(value string) string {
	value = strings.TrimSpace(value)
	for _, quote := range []string{`"`, `'`} {
		if strings.Count(value, quote) == 2 && strings.HasPrefix(value, quote) && strings.HasSuffix(value, quote) {
			return strings.TrimSpace(value[1 : len(value)-1])
		}
	}
	return value
}

// Word is Clean for one of a few choices, in any case.
func Word(value string) string { return strings.ToLower(Clean(value)) }

// Env returns a variable, cleaned.
func Env(name string) string { return Clean(os.Getenv(name)) }

// EnvBool returns a variable that is true or false, or else unset if it is empty.
func EnvBool(name string, unset bool) (bool, error) {
	text := Env(name)
	if text == "" {
		return unset, nil
	}
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%s is %q; write true or false", name, text)
	}
	return value, nil
}

// List splits text at commas, and leaves out empty items.
func List(text string) (items []string) {
	for item := range strings.SplitSeq(Clean(text), ",") {
		if item = Clean(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Duration reads a time such as 30s or 5m.
func Duration(text string) (time.Duration, error) {
	text = Clean(text)
	d, err := time.ParseDuration(text)
	if err == nil {
		return d, nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return 0, fmt.Errorf("it has no unit; write %[1]ss for seconds, or %[1]sm for minutes", text)
	}
	return 0, errors.New("write a time such as 500ms, 30s or 5m")
}
