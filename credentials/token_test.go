package credentials

import (
	"context"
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
