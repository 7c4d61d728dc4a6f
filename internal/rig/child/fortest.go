package child

import (
	"os"
	"path/filepath"
)

// TB is the part of testing.TB that this package uses. Naming it here keeps the
// testing package out of programs.
type TB interface {
	Helper()
	TempDir() string
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Program is a child that ends with its test.
type Program struct {
	*Process
	log string
}

// ForTest starts a program, and logs the end of its output if the test fails. The program
// gets env and the PATH alone, since the user's own variables may name a real cluster.
func ForTest(t TB, env []string, path string, args ...string) Program {
	t.Helper()
	log := filepath.Join(t.TempDir(), "log")
	p, err := Start(Command{Path: path, Args: args, Env: append([]string{"PATH=" + os.Getenv("PATH")}, env...), Log: log})
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			t.Logf("the output of %s ends:\n%s", filepath.Base(path), LogTail(log))
		}
	})
	return Program{p, log}
}

// Output returns all that the program has written so far, or why that cannot be read.
func (p Program) Output() string {
	output, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(output)
}
