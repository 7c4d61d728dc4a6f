package credentials

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const token = "5ec2e700-0000-4000-8000-00000000cafe"

func ask(t *testing.T, source TokenSource) string {
	t.Helper()
	secret, err := source(t.Context())
	require.NoError(t, err)
	return string(secret)
}

func TestTokenDropsSurroundingSpace(t *testing.T) {
	assert.Equal(t, token, ask(t, Token(" "+token+"\r\n")))
}

func TestTokenFileAsPeopleSaveIt(t *testing.T) {
	for name, save := range savedAs {
		assert.Equal(t, token, ask(t, TokenFile(newFile(t, save(token+"\n")))), name)
	}
	assert.Equal(t, token, ask(t, TokenFile(newFile(t, `"`+token+"\"\n"))), "quoted")
}

func TestTokenFileMistakesAreNamedWithoutTheToken(t *testing.T) {
	for name, tc := range map[string]struct{ path, want string }{
		"empty":              {newFile(t, "\n"), "is empty"},
		"a command's output": {newFile(t, "Accessor ID = 1\nSecret ID = "+token), "must hold the token alone"},
		"JSON":               {newFile(t, `{"SecretID":"`+token+`"}`), "must hold the token alone"},
		"an assignment":      {newFile(t, "NOMAD_TOKEN="+token), "must hold the token alone"},
		"two tokens":         {newFile(t, token+"\n"+token), "must hold the token alone"},
		"a directory":        {t.TempDir(), "not a regular file"},
		"huge":               {newFile(t, strings.Repeat("a", maxFileBytes+1)), "larger than 4 MiB"},
		"curly quotes":       {newFile(t, "“"+token+"”"), "curly quotes"},
		"a token for a path": {token, "looks like a token"},
	} {
		_, err := TokenFile(tc.path)(t.Context())

		require.ErrorContains(t, err, tc.want, name)
		assert.NotContains(t, err.Error(), token, name)
	}
}

func TestTokenFileFollowsRenewalsAndKeepsTheLastGoodToken(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	source := TokenFile(path)
	_, err := source(t.Context())
	require.ErrorIs(t, err, fs.ErrNotExist)

	// Of one size and within one tick of the file system's clock.
	for i := range 10 {
		rewrite(t, path, fmt.Sprint("token", i))
		assert.Equal(t, fmt.Sprint("token", i), ask(t, source))
	}

	rewrite(t, path, "")
	assert.Equal(t, "token9", ask(t, source))
	require.NoError(t, os.Remove(path))
	assert.Equal(t, "token9", ask(t, source))
}

func TestCallersShareAReadButNeverOneThatBeganBeforeThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads, slowDisk := 0, make(chan struct{})
		file := newTokenFile(func() (Secret, error) {
			reads++
			<-slowDisk
			return Secret(fmt.Sprint("read ", reads)), nil
		})
		var callers sync.WaitGroup
		callers.Go(func() { assert.Equal(t, "read 1", ask(t, file.get)) })
		synctest.Wait()
		for range 2000 {
			callers.Go(func() { assert.Equal(t, "read 2", ask(t, file.get)) })
		}
		synctest.Wait()

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := file.get(ctx)
		assert.ErrorIs(t, err, context.Canceled, "a waiter can give up")

		close(slowDisk)
		callers.Wait()
		assert.Equal(t, 2, reads)
	})
}

func TestATokenThatWasDamagedByCopyingIsNamed(t *testing.T) {
	for typed, want := range map[string]string{"“" + token + "”": "curly quotes", "‘" + token + "’": "curly quotes", token + "\u200b": "invisible", Secret(token).String(): "mask"} {
		_, err := Token(typed)(t.Context())

		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), token)
	}
}

func TestADamagedTokenFileIsAnErrorUntilItIsMended(t *testing.T) {
	path := newFile(t, "old")
	source := TokenFile(path)
	assert.Equal(t, "old", ask(t, source))

	rewrite(t, path, "CONSUL_HTTP_TOKEN=new")
	_, err := source(t.Context())
	require.ErrorContains(t, err, "must hold the token alone")

	rewrite(t, path, "new")
	assert.Equal(t, "new", ask(t, source))
}

func TestASecretInPlaceOfAPathIsNotQuoted(t *testing.T) {
	key := strings.Repeat("\x30\x2e\x02\x01\xff\xfe", 8)
	pemText := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte(key)})
	for _, secret := range []string{
		base64.StdEncoding.EncodeToString(pemText), base64.StdEncoding.EncodeToString([]byte(key)),
		base64.URLEncoding.EncodeToString(bytes.Repeat(pemText, 50)), hex.EncodeToString([]byte(key)),
		string(pemText[len(pemBegin):]), "eyJhbGciOiJIUzI1NiJ9.e30.c2ln", token,
	} {
		_, errCA := TLS{CAFile: secret}.Client()
		_, errKey := readPair(secret, secret)
		_, errToken := TokenFile(secret)(t.Context())
		for _, err := range []error{errCA, errKey, errToken} {
			require.ErrorContains(t, err, "looks like a token or a key")
			assert.NotContains(t, err.Error(), secret[:20])
		}
	}
	for _, path := range []string{"/var/lib/pods/0123456789/volumes/secrets/token", "certs/2024/global-client-nomad-key-for-tests.pem"} {
		_, err := TokenFile(path)(t.Context())
		assert.ErrorContains(t, err, path)
	}
}

func TestTheMaskDoesNotComeBackFromJSONAsTheSecret(t *testing.T) {
	saved, err := json.Marshal(Secret(token))
	require.NoError(t, err)
	var loaded Secret
	require.ErrorContains(t, json.Unmarshal(saved, &loaded), "convert it to a string")

	require.NoError(t, json.Unmarshal([]byte(`"`+token+`"`), &loaded))
	assert.Equal(t, token, string(loaded))
}
