// Command agent is the loop of a Nomad node's agent: it registers a node, sends
// heartbeats, watches for the node's work, reports on it, and leaves cleanly on
// an interrupt. It keeps going through the failure of servers.
//
// It only logs the work that it is given, and runs nothing. Point it at a test
// cluster, since a scheduler will place real jobs on it:
//
//	PUNCTUAL_SERVERS=127.0.0.1:4647 go run ./examples/agent -datacenter example
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/punctual/punctual/nomad"
)

func main() {
	name := flag.String("name", "example-agent", "the node's name")
	datacenter := flag.String("datacenter", "example", "the node's datacenter")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "agent: unexpected argument %q\n", flag.Arg(0))
		os.Exit(2)
	}
	if err := run(*name, *datacenter); err != nil {
		fmt.Fprintln(os.Stderr, "agent:", err)
		os.Exit(1)
	}
}

func run(name, datacenter string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	log := hclog.New(&hclog.LoggerOptions{Name: "agent"})
	cfg, err := nomad.ConfigFromEnv()
	if err != nil {
		return err
	}
	cfg.Client.Logger = log.Named("rpc")
	c, err := nomad.New(cfg)
	if err != nil {
		return err
	}
	defer c.Close()

	a := &agent{client: c, node: newNode(name, datacenter), driver: logDriver{log}, log: log}
	return a.run(ctx)
}

// logDriver stands where a real agent starts and stops programs.
type logDriver struct{ log hclog.Logger }

func (d logDriver) start(alloc nomad.Allocation) {
	d.log.Info("starting", "name", hclog.Quote(alloc.Name), "id", hclog.Quote(alloc.ID))
}

func (d logDriver) stop(id string) { d.log.Info("stopping", "id", hclog.Quote(id)) }
