package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/hashicorp/go-hclog"
)

const (
	exitFailed   = 1
	exitBadFlags = 2
)

func main() {
	if addr := os.Getenv(serveAddrVariable); addr != "" {
		if err := serve(addr, os.Getenv(serveStoreVariable), os.Getenv(serveHealthVariable)); err != nil {
			exit(exitFailed, err)
		}
		return
	}

	s, err := parseFlags(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		exit(exitBadFlags, err)
	}
	if err := stress(s); err != nil {
		exit(exitFailed, err)
	}
}

func exit(code int, err error) {
	fmt.Fprintln(os.Stderr, "stress:", err)
	os.Exit(code)
}

// stress does one run and prints its summary. Ctrl-C only shortens the run.
func stress(s settings) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once

	log := hclog.New(&hclog.LoggerOptions{Output: os.Stderr, TimeFormat: "15:04:05.000", Color: hclog.AutoColor})
	h, err := runOnce(ctx, s, log)
	if err != nil {
		return err
	}

	sum := check(h, s)
	if s.json {
		err = json.NewEncoder(os.Stdout).Encode(sum)
	} else {
		_, err = fmt.Print(sum)
	}
	if err == nil && !sum.Passed {
		return errors.New("the run failed")
	}
	return err
}
