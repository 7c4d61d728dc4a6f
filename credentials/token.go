package credentials

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync/atomic"
	"unicode"
)

// TokenSource gives the ACL token for one attempt of a call. It must be quick
// and safe for concurrent use: thousands of polls may retry at once.
type TokenSource func(context.Context) (Secret, error)

// ErrNoToken is the error of a [TokenFile] that is empty, and has held no token so far.
var ErrNoToken = errors.New("no token")

// Token returns a source that always gives value, without any space around it.
// It gives an error instead if value was damaged on its way, as by curly quotes.
func Token(value string) TokenSource {
	token := Secret(strings.TrimSpace(value))
	err := checkCopied(token)
	if err != nil {
		token = ""
	}
	return func(context.Context) (Secret, error) { return token, err }
}

// checkCopied finds what documents and logs do to a token that is copied from them.
func checkCopied(token Secret) error {
	switch {
	case strings.ContainsFunc(string(token), func(r rune) bool { return r > unicode.MaxASCII && unicode.Is(unicode.Quotation_Mark, r) }):
		return errors.New("the token has curly quotes; type it without them")
	case strings.ContainsFunc(string(token), func(r rune) bool { return unicode.Is(unicode.Cf, r) }):
		return errors.New("the token has an invisible character, as text from a web page can; type it again")
	case token == mask:
		return errMasked
	}
	return nil
}

// TokenFile returns a source that reads the token from a file each time it is
// asked; callers that arrive together share one read. While the file is missing or empty,
// as in the middle of a renewal, the last good token is used. Any other fault is an error.
func TokenFile(path string) TokenSource {
	return newTokenFile(func() (Secret, error) { return readToken(path) }).get
}

type tokenFile struct {
	read  func() (Secret, error)
	reads atomic.Uint64 // begun so far

	turn  chan struct{} // a lock whose waiters can give up; guards the rest
	token Secret        // the last good one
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
		token, err := f.read()
		if err == nil {
			f.token = token
		} else if f.token != "" && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrNoToken)) {
			err = nil
		}
		f.err = err
	}
	if f.err != nil {
		return "", f.err
	}
	return f.token, nil
}

// bareToken is visible ASCII, except characters that suggest JSON or NAME=value. Base64 may end in "=".
var bareToken = regexp.MustCompile(`^[^[:^graph:]"=]+=*$`)

func readToken(path string) (Secret, error) {
	text, err := readText(path)
	if err != nil {
		return "", fmt.Errorf("token file: %w", err)
	}
	token := strings.TrimSpace(text)
	if len(token) >= 2 && token[0] == '"' && token[len(token)-1] == '"' {
		token = token[1 : len(token)-1] // as jq prints it without -r
	}
	switch err := checkCopied(Secret(token)); {
	case err != nil:
		return "", fmt.Errorf("token file: %s: %w", path, err)
	case token == "":
		return "", fmt.Errorf("token file: %s is empty: %w", path, ErrNoToken)
	case !bareToken.MatchString(token):
		return "", fmt.Errorf("token file: %s must hold the token alone, but has several words or lines, or characters that no token has", path)
	}
	return Secret(token), nil
}
