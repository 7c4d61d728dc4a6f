package localcluster

import (
	"context"
	"os"
	"strings"
)

// TB is the part of testing.TB that this package uses. Naming it here keeps the
// testing package out of programs.
type TB interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Skipf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Binary returns the program named by NOMAD_BIN or CONSUL_BIN. If the variable
// is empty it skips the test, or fails it when CI is set.
func Binary(t TB, p Product) string {
	t.Helper()
	variable := strings.ToUpper(p.String()) + "_BIN"
	path := os.Getenv(variable)
	switch {
	case path != "":
	case os.Getenv("CI") != "":
		t.Fatalf("%s is not set, and CI must run against real %s servers", variable, p)
	default:
		t.Skipf("set %s to run against real %s servers", variable, p)
	}
	return path
}

// ForTest starts a cluster that ends with the test, and logs the end of each
// server's log if the test fails. An empty Config.Binary comes from [Binary].
func ForTest(t TB, cfg Config) *Cluster {
	t.Helper()
	if cfg.Binary == "" {
		cfg.Binary = Binary(t, cfg.Product)
	}
	c, err := Start(t.Context(), cfg)
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			for _, s := range c.processes() {
				t.Logf("the log of %s (%s) ends:\n%s", s.Name, s.RPC, s.Log())
			}
		}
		c.Close()
	})
	return c
}
