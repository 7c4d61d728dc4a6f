package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

type address struct {
	Namespace string `json:"namespace"`
	Service   string `json:"service"`
	Address   string `json:"address"`
}

// addressFile is a file that other programs may read at any moment.
type addressFile struct {
	path string
	json bool
}

// newAddressFile fails now, not at the first update, if path cannot be replaced.
func newAddressFile(path string, asJSON bool) (*addressFile, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // or the link would be replaced, and its target left behind
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("-out: %s is not a regular file", path)
	}
	f := &addressFile{path: path, json: asJSON}
	temp, err := f.createTemp()
	if err != nil {
		return nil, fmt.Errorf("-out: %w", err)
	}
	return f, errors.Join(temp.Close(), os.Remove(temp.Name()))
}

// write makes the file hold addresses, and dates it.
func (f *addressFile) write(addresses []address, confirmed time.Time) error {
	text := f.format(addresses)
	if old, err := os.ReadFile(f.path); err != nil || string(old) != text {
		if err := f.replace(text); err != nil {
			return err
		}
	}
	return os.Chtimes(f.path, time.Time{}, confirmed)
}

func (f *addressFile) format(addresses []address) string {
	if f.json {
		return toJSON(append([]address{}, addresses...)) + "\n" // none is [], not null
	}
	var text strings.Builder
	for _, a := range addresses {
		fmt.Fprintln(&text, quoteIfNeeded(a.Namespace), quoteIfNeeded(a.Service), quoteIfNeeded(a.Address))
	}
	return text.String()
}

func (f *addressFile) replace(text string) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(f.path); err == nil {
		mode = info.Mode().Perm()
	}
	temp, err := f.createTemp()
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.WriteString(text)
	// Without Sync, a power cut could leave the new name on an empty file.
	if err := errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), f.path)
}

// createTemp stays in the file's directory, since only there is a rename atomic.
func (f *addressFile) createTemp() (*os.File, error) {
	return os.CreateTemp(filepath.Dir(f.path), "."+filepath.Base(f.path)+".*")
}

// age is how long ago a server confirmed the file, in this run or an earlier one.
func (f *addressFile) age() (_ time.Duration, exists bool) {
	if f == nil {
		return 0, false
	}
	info, err := os.Stat(f.path)
	if err != nil {
		return 0, false
	}
	return time.Since(info.ModTime()).Round(time.Second), true
}
