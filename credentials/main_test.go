package credentials

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newFile[Text string | []byte](t *testing.T, text Text) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	rewrite(t, path, text)
	return path
}

func rewrite[Text string | []byte](t *testing.T, path string, text Text) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

// savedAs holds the ways in which editors and shells save a text that ends in a newline.
var savedAs = map[string]func(string) string{
	"as it is":         func(s string) string { return s },
	"no final newline": func(s string) string { return strings.TrimSuffix(s, "\n") },
	"blank lines":      func(s string) string { return "\n\n" + s + "\n\n" },
	"CRLF":             crlf,
	"CR":               func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"indented":         func(s string) string { return "  " + strings.ReplaceAll(s, "\n", " \n\t") },
	"BOM":              func(s string) string { return byteOrderMark + crlf(s) },
	"UTF-16LE":         func(s string) string { return toUTF16(binary.LittleEndian, byteOrderMark+crlf(s)) },
	"UTF-16BE":         func(s string) string { return toUTF16(binary.BigEndian, byteOrderMark+s) },
	"UTF-16LE, no BOM": func(s string) string { return toUTF16(binary.LittleEndian, s) },
	"UTF-16BE, no BOM": func(s string) string { return toUTF16(binary.BigEndian, s) },
}

func crlf(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }

func toUTF16(order binary.AppendByteOrder, s string) string {
	var raw []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		raw = order.AppendUint16(raw, unit)
	}
	return string(raw)
}
