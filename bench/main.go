package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/punctual/punctual/bench/internal/worker"
)

// modes each make one table.
var modes = map[string]func(context.Context, *settings) (*table, error){
	"change":       change,
	"change-crowd": crowds,
	"change-nomad": changeOnNomad,
	"compare":      compare,
	"wake":         wake,
	"failover":     failover,
	"idle":         idle,
	"nomad":        fleet,
	"fanout":       fanout,
	"http":         overHTTP,
	"limit":        atLimit,
	"official":     official,
}

func main() {
	worker.Main()
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		log.Fatal("bench: ", err)
	}
}

// run fails when a measurement does, and never because a target was missed.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	s, err := parseSettings(args, stderr)
	if err != nil {
		return err
	}
	if s.profiles != "" {
		if err := os.MkdirAll(s.profiles, 0o750); err != nil {
			return err
		}
	}
	for _, mode := range s.modes {
		t, err := modes[mode](ctx, s)
		if err != nil {
			return fmt.Errorf("%s: %w", mode, err)
		}
		fmt.Fprintln(stdout, t)
	}
	fmt.Fprintf(stdout, "%s, %s/%s, GOMAXPROCS %d.\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0))
	if s.quick {
		fmt.Fprintln(stdout, "A quick run shows only that the benchmark works: its figures and verdicts mean nothing.")
	}
	return nil
}
