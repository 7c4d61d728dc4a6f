package credentials

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/codec"
)

func TestSecretIsMaskedWhereverItIsPrinted(t *testing.T) {
	secret := Secret(token)
	holder := struct{ Token Secret }{secret}

	for _, value := range []any{secret, &secret, holder, &holder, []Secret{secret}, map[string]Secret{"k": secret}} {
		var out []string
		for _, verb := range strings.Fields("%v %+v %#v %s %q %x %X %d %t %10.40s") {
			out = append(out, fmt.Sprintf(verb, value))
		}
		var text, asJSON bytes.Buffer
		slog.New(slog.NewTextHandler(&text, nil)).Info("", "value", value)
		slog.New(slog.NewJSONHandler(&asJSON, nil)).Info("", "value", value)
		encoded, err := json.Marshal(value)
		require.NoError(t, err)

		for _, printed := range append(out, text.String(), asJSON.String(), string(encoded)) {
			assert.Contains(t, printed, "[redacted]")
			assert.NotContains(t, printed, token)
			assert.NotContains(t, strings.ToLower(printed), hex.EncodeToString([]byte(token)))
		}
	}
}

func TestEmptySecretShowsThatItIsEmpty(t *testing.T) {
	assert.Equal(t, `[] ""`, fmt.Sprintf("[%v] %[1]q", Secret("")))
}

func TestSecretTravelsAsAPlainString(t *testing.T) {
	want, err := codec.Append(nil, &struct{ Token string }{token})
	require.NoError(t, err)

	got, err := codec.Append(nil, &struct{ Token Secret }{token})

	require.NoError(t, err)
	assert.Equal(t, want, got)
}
