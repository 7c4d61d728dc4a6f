package interop_test

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/punctual/punctual/internal/rig/localcluster"
)

var (
	full  = flag.Bool("full", false, "run every case, and hold each to its documented bound")
	trace = flag.Bool("trace", false, "log each transport's dials, attempts and moves")
)

// discardLog keeps the failures that a test causes out of its output.
var discardLog = log.New(io.Discard, "", 0)

func TestMain(m *testing.M) {
	if words := os.Getenv(programVariable); words != "" {
		leader, err := beProgram(words)
		if err != nil {
			log.New(os.Stderr, "", 0).Fatal(err)
		}
		fmt.Println(leader)
		return
	}
	// The tests mostly wait, so more of them than there are cores can run at once. -parallel overrides this.
	if err := flag.Set("test.parallel", "6"); err != nil {
		log.Fatal(err)
	}
	// The official clients read these, and must not get the user's own address or token.
	for _, setting := range os.Environ() {
		name, _, _ := strings.Cut(setting, "=")
		if (strings.HasPrefix(name, "NOMAD_") || strings.HasPrefix(name, "CONSUL_")) && !strings.HasSuffix(name, "_BIN") {
			os.Unsetenv(name)
		}
	}
	var err error
	if commandDir, err = os.MkdirTemp("", "punctual"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(commandDir)
	m.Run()
}

// within returns a documented bound. Without -full, it adds room for a busy machine.
func within(bound time.Duration) time.Duration {
	if *full {
		return bound
	}
	return bound + 3*time.Second
}

func onlyInFull(t *testing.T) {
	t.Helper()
	if !*full {
		t.Skip("it is slow, and runs with -full")
	}
}

func forEachProduct(t *testing.T, test func(*testing.T, localcluster.Product)) {
	for _, product := range []localcluster.Product{localcluster.Nomad, localcluster.Consul} {
		t.Run(product.String(), func(t *testing.T) {
			t.Parallel()
			test(t, product)
		})
	}
}
