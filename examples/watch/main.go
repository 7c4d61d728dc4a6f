package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/rpc"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// run returns the exit status: 1 for a failure, and 2 for a mistake in args.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	opts, err := parseOptions(args, stdout)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	}
	if err != nil {
		fmt.Fprintf(stderr, "watch: %v\nSee watch -h.\n", err)
		return 2
	}
	log := hclog.New(&hclog.LoggerOptions{Output: stderr, TimeFormat: time.TimeOnly})
	if len(opts.servers) > 0 {
		err = watch(ctx, opts, target{client: client.Config{Servers: opts.servers}, useEnv: true}, stdout, log)
	} else {
		err = demonstrate(ctx, opts, stdout, log)
	}
	if err != nil {
		fmt.Fprintln(stderr, "watch:", err)
		return 1
	}
	return 0
}

// watch reports changes until ctx ends.
func watch(ctx context.Context, opts options, to target, stdout io.Writer, log hclog.Logger) error {
	report := &reporter{printer: printer{out: stdout, json: opts.json, kind: opts.kind}, log: log}
	if opts.out != "" {
		var err error
		if report.file, err = newAddressFile(opts.out, opts.json); err != nil {
			return err
		}
	}
	states, c, err := open(ctx, opts, to, client.OnConfirm(report.confirm))
	if err != nil {
		return err
	}
	defer c.Close()

	for state, err := range states {
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			if err := report.update(state); err != nil {
				return err
			}
		case !report.started && !errors.Is(err, rpc.ErrUnavailable):
			return err // a wrong setting, most likely: waiting will not cure it
		default:
			report.outage(err)
		}
	}
	if ctx.Err() == nil {
		return errors.New("the watch has ended")
	}
	return nil
}
