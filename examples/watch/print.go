package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
)

// printer writes a line for each item that differs from the last state.
type printer struct {
	out  io.Writer
	json bool
	kind string

	last map[string]fields
}

type change struct {
	Time   time.Time `json:"time"`
	Kind   string    `json:"kind"`
	Change string    `json:"change"` // added, changed or removed
	Name   string    `json:"name"`
	Fields fields    `json:"fields,omitempty"`
}

func (p *printer) print(items map[string]fields) error {
	names := slices.AppendSeq(slices.Collect(maps.Keys(items)), maps.Keys(p.last))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		c := change{Time: time.Now(), Kind: p.kind, Name: name, Fields: items[name]}
		switch old := p.last[name]; {
		case old == nil:
			c.Change = "added"
		case c.Fields == nil:
			c.Change = "removed"
		case !reflect.DeepEqual(old, c.Fields):
			c.Change = "changed"
		default:
			continue
		}
		line := c.text()
		if p.json {
			line = toJSON(c)
		}
		if _, err := fmt.Fprintln(p.out, line); err != nil {
			return err
		}
	}
	p.last = items
	return nil
}

func (c change) text() string {
	line := fmt.Sprintf("%s %-7s %s", c.Time.Format(time.TimeOnly), c.Change, quoteIfNeeded(c.Name))
	for _, name := range slices.Sorted(maps.Keys(c.Fields)) {
		if text, ok := c.Fields[name].(string); ok {
			line += " " + name + "=" + quoteIfNeeded(text)
		} else {
			line += " " + name + "=" + toJSON(c.Fields[name])
		}
	}
	return line
}

// quoteIfNeeded quotes a server's text if it could be read as two words, or move a cursor.
func quoteIfNeeded(s string) string {
	quoted := strconv.Quote(s)
	if s == "" || strings.Contains(s, " ") || len(quoted) != len(s)+2 {
		return quoted
	}
	return s
}

// toJSON also escapes the control characters that JSON allows and terminals obey.
func toJSON[T any](value T) string {
	var raw bytes.Buffer
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // only strings, numbers and collections of them come here
	}
	var safe strings.Builder
	for _, r := range strings.TrimSuffix(raw.String(), "\n") {
		if strconv.IsPrint(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String()
}
