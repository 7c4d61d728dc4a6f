package interop_test

import (
	"flag"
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

func TestMain(m *testing.M) {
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
	m.Run()
}

// within returns a documented bound. Without -full, it adds room for a busy machine.
func within(bound time.Duration) time.Duration {
	if *full {
		return bound
	}
	return bound + 3*time.Second
}

func forEachProduct(t *testing.T, test func(*testing.T, localcluster.Product)) {
	for _, product := range []localcluster.Product{localcluster.Nomad, localcluster.Consul} {
		t.Run(product.String(), func(t *testing.T) {
			t.Parallel()
			test(t, product)
		})
	}
}
