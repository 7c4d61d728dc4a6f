package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"time"

	"github.com/punctual/punctual/cmd/punctual/internal/doctor"
	"github.com/punctual/punctual/internal/defaults"
	"github.com/punctual/punctual/internal/input"
	"github.com/punctual/punctual/internal/settings"
)

const doctorUsage = `Usage: punctual doctor -servers ADDRESS,ADDRESS,... [flags]

Checks each Nomad or Consul server, and says what to change if it cannot be used.
Tokens and certificates come from the usual NOMAD_ and CONSUL_ variables.
It changes nothing, and exits with 0 only if every server passes.

`

func runDoctor(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	config, asJSON, err := doctorConfig(args, stdout)
	var report *doctor.Report
	if err == nil {
		report, err = doctor.Run(ctx, config)
	}
	switch {
	case errors.Is(err, flag.ErrHelp):
		return exitOK
	case err != nil && ctx.Err() != nil:
		fmt.Fprintln(stderr, "punctual doctor: interrupted")
		return exitFailure
	case err != nil:
		fmt.Fprintf(stderr, "punctual doctor: %v\nRun \"punctual doctor -h\" for its flags.\n", err)
		return exitUsage
	case asJSON:
		encoder := json.NewEncoder(stdout)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(report)
	default:
		_, err = fmt.Fprint(stdout, report)
	}
	if err != nil {
		fmt.Fprintf(stderr, "punctual doctor: %v\n", err)
	}
	if err != nil || !report.OK {
		return exitFailure
	}
	return exitOK
}

func doctorConfig(args []string, help io.Writer) (config doctor.Config, asJSON bool, err error) {
	flags := flag.NewFlagSet("doctor", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("servers", "`addresses` separated by commas: host:port for RPC, a URL for HTTP (default $PUNCTUAL_SERVERS)", appendList(&config.Servers))
	flags.StringVar(&config.Product, "product", "", "fail a server that is not this `product`: nomad or consul")
	config.Timeout = defaults.DialTimeout
	flags.Var((*duration)(&config.Timeout), "timeout", "the `time` that each step may take")
	flags.BoolVar(&asJSON, "json", false, "print JSON instead of a table")

	switch err = flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(help, doctorUsage)
		flags.SetOutput(help)
		flags.PrintDefaults()
	case err != nil:
	case flags.NArg() > 0: // not quoted, since a URL can hold a token
		err = errors.New("an argument is not a flag; give the servers after -servers, separated by commas with no spaces")
	case config.Timeout <= 0 || config.Timeout > time.Hour:
		err = fmt.Errorf("-timeout is %v; it must be above 0 and at most an hour", config.Timeout)
	case config.Servers == nil:
		config.Servers = settings.ServersFromEnv()
	}
	config.Product = input.Word(config.Product)
	return config, asJSON, err
}
