package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const punctualModule = "github.com/punctual/punctual"

// buildRelease builds a worker in dir, with the checkout in place of this one. It must run in the benchmark's own directory.
func buildRelease(ctx context.Context, checkout, dir string) (program string, err error) {
	for _, name := range []string{"go.mod", "go.sum"} {
		contents, err := os.ReadFile(name)
		if err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), contents, 0o600)); err != nil {
			return "", err
		}
	}
	program, modfile := filepath.Join(dir, "worker"), "-modfile="+filepath.Join(dir, "go.mod")
	for _, args := range [][]string{
		{"mod", "edit", modfile, "-replace=" + punctualModule + "=" + checkout},
		{"build", modfile, "-tags=release", "-o", program, "./internal/worker/program"},
	} {
		if out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("-release: %w\n%s", err, out)
		}
	}
	return program, nil
}
