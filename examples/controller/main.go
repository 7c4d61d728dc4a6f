// Command controller reacts to the allocations of a Nomad cluster. It prints a line when one
// is placed, changes its status or is removed, and a summary once allocations and nodes are quiet.
// It only reads, and needs the rights read-job and node:read.
//
//	go run ./examples/controller
//	PUNCTUAL_SERVERS=127.0.0.1:4647 go run ./examples/controller -ready 127.0.0.1:8080
//
// With no servers, it plays a short demonstration on a cluster in its own process.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/punctual/punctual/nomad"
)

func main() {
	ready := flag.String("ready", "", "answer readiness checks over HTTP at this `address`")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "controller: unexpected argument %q\n", flag.Arg(0))
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *ready, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "controller:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, readyAddr string, stdout io.Writer) error {
	c := controller{log: log.New(stdout, "", log.Ltime)}
	cfg, err := nomad.ConfigFromEnv()
	if err != nil {
		return err
	}
	if readyAddr != "" {
		if c.ready, err = net.Listen("tcp", readyAddr); err != nil {
			return fmt.Errorf("-ready: %w", err)
		}
		defer c.ready.Close()
	}
	switch {
	case len(cfg.Client.Servers) > 0:
		return c.run(ctx, cfg)
	case os.Getenv("NOMAD_ADDR") != "": // whoever set it expects a real cluster
		return errors.New("NOMAD_ADDR is the HTTP API's address: give the RPC addresses in PUNCTUAL_SERVERS, or unset it for a demonstration")
	}
	return demonstrate(ctx, c)
}
