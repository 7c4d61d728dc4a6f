package text

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEscape(t *testing.T) {
	for in, want := range map[string]string{
		`plain "text", \ and é 世界`: `plain "text", \ and é 世界`,
		"\x1b[2J\a\r\n\t\x7f":      `\x1b[2J\a\r\n\t\x7f`,
		"\u009b\u202e\u2028":       `\u009b\u202e\u2028`,
		"\x9b\xff":                 `\x9b\xff`,
	} {
		assert.Equal(t, want, Escape(in))
		assert.Equal(t, want, Escape(want), "escaping twice changes nothing")
	}
}
