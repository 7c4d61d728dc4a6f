package credentials

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf16"
)

// maxFileBytes is several times the size of an operating system's whole CA bundle.
const maxFileBytes = 4 << 20

const byteOrderMark = "\uFEFF"

// readText returns a file's contents as UTF-8 with "\n" line endings.
func readText(path string) (string, error) {
	if strings.Contains(path, pemBegin) {
		return "", errors.New("got PEM text where the path of a file belongs")
	}
	// Opening a pipe can block for ever, and it could not be read a second time.
	info, err := os.Stat(path)
	if err != nil && mayBeSecret(path) {
		return "", fmt.Errorf("%w; the name is not shown, as it looks like a token or a key, not a path", errors.Unwrap(err))
	}
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(raw) > maxFileBytes {
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	}
	return plainLines.Replace(toUTF8(raw)), nil
}

// secretForm matches a UUID, a JWT, and what only base64 or hex would hold.
var secretForm = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$|^eyJ[\w.-]+$|^[\w+=-][\w+/=\s-]{39,}$`)

// mayBeSecret is for a path that names no file. People give a variable a key itself, where it should name the key's file.
func mayBeSecret(path string) bool {
	const longestPath = 512
	return len(path) > longestPath || strings.Contains(path, "\n") ||
		secretForm.MatchString(strings.Trim(path, ` "'`)) && strings.ContainsAny(path, "0123456789")
}

// Byte order marks are removed everywhere, since joining two files leaves one in the middle.
var plainLines = strings.NewReplacer("\r\n", "\n", "\r", "\n", byteOrderMark, "")

// toUTF8 decodes UTF-16, which Windows PowerShell writes by default. Tokens and
// PEM begin with ASCII, so a zero byte shows the byte order when there is no mark.
func toUTF8(raw []byte) string {
	var order binary.ByteOrder
	switch {
	case len(raw) < 2:
		return string(raw)
	case bytes.HasPrefix(raw, []byte{0xFF, 0xFE}), raw[0] != 0 && raw[1] == 0:
		order = binary.LittleEndian
	case bytes.HasPrefix(raw, []byte{0xFE, 0xFF}), raw[0] == 0 && raw[1] != 0:
		order = binary.BigEndian
	default:
		return string(raw)
	}
	units := make([]uint16, len(raw)/2)
	for i := range units {
		units[i] = order.Uint16(raw[2*i:])
	}
	return string(utf16.Decode(units))
}
