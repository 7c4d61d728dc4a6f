package credentials

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync/atomic"
)

// TokenSource gives the ACL token for one attempt of a call. It must be quick
// and safe for concurrent use: thousands of polls may retry at once.
type TokenSource func(context.Context) (Secret, error)

// ErrNoToken is the error of a [TokenFile] that is empty, and has held no token so far.
var ErrNoToken = errors.New("no token")

// Token returns a source that always gives value, without any space around it.
func Token(value string) TokenSource {
	token := Secret(strings.TrimSpace(value))
	return func(context.Context) (Secret, error) { return token, nil }
}

// TokenFile returns a source that reads the token from a file each time it is
// asked; callers that arrive together share one read. While the file is missing
// or holds no token, as in the middle of a renewal, the last good token is used.
func TokenFile(path string) TokenSource {
	return newTokenFile(func() (Secret, error) { return readToken(path) }).get
}

type tokenFile struct {
	read  func() (Secret, error)
	reads atomic.Uint64 // begun so far

	turn  chan struct{} // a lock whose waiters can give up; guards the rest
	token Secret
	err   error
}

func newTokenFile(read func() (Secret, error)) *tokenFile {
	return &tokenFile{read: read, turn: make(chan struct{}, 1)}
}

func (f *tokenFile) get(ctx context.Context) (Secret, error) {
	arrived := f.reads.Load()
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	// A read that began after this caller arrived is as fresh as its own would be.
	if f.reads.CompareAndSwap(arrived, arrived+1) {
		if token, err := f.read(); err == nil || f.token == "" {
			f.token, f.err = token, err
		}
	}
	return f.token, f.err
}

var (
	uuid = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
	// Visible ASCII, except characters that suggest JSON or NAME=value. Base64 may end in "=".
	bareToken = regexp.MustCompile(`^[^[:^graph:]"=]+=*$`)
)

func readToken(path string) (Secret, error) {
	text, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) && uuid.MatchString(path) {
		return "", fmt.Errorf("token file: %w; its name looks like a token, not a path", fs.ErrNotExist)
	}
	if err != nil {
		return "", fmt.Errorf("token file: %w", err)
	}
	token := strings.TrimSpace(text)
	if len(token) >= 2 && token[0] == '"' && token[len(token)-1] == '"' {
		token = token[1 : len(token)-1] // as jq prints it without -r
	}
	switch {
	case token == "":
		return "", fmt.Errorf("token file: %s is empty: %w", path, ErrNoToken)
	case !bareToken.MatchString(token):
		return "", fmt.Errorf("token file: %s must hold the token alone, but has several words or lines, or characters that no token has", path)
	}
	return Secret(token), nil
}
