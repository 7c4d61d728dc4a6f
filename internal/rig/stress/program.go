package stress

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	exitFailed   = 1
	exitBadFlags = 2
)

// A Program is a command that makes a run.
type Program struct {
	Name string
	// Duration and MaxWait are the defaults of -duration and -max-wait.
	Duration, MaxWait time.Duration
	// Lister returns the program's way to poll over HTTP. It must send its requests to baseURL through c.
	Lister func(baseURL string, c *http.Client) (ListJobs, error)
	// Compare makes every run one on Nomad over HTTP, with a limit on the 99th percentile of lateness.
	// A second run follows without httpapi, as the control. Its Lister gets a nil client.
	Compare bool
}

// Main reads the flags, makes the run and prints its summary. It exits unless the run passes.
func (p Program) Main() {
	exit := func(code int, err error) {
		fmt.Fprintf(os.Stderr, "%s: %v\n", p.Name, err)
		os.Exit(code)
	}
	if addr := os.Getenv(serveAddrVariable); addr != "" {
		if err := serve(addr, os.Getenv(serveStoreVariable), os.Getenv(serveHealthVariable), os.Getenv(serveHTTPVariable) == "true"); err != nil {
			exit(exitFailed, err)
		}
		return
	}

	s, err := p.parseFlags(os.Args[1:], os.Stderr)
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
	if s.control > 0 && ctx.Err() == nil {
		log.Info("now the control, with the plain client")
		s.plain, s.duration = true, s.control
		if h, err = runOnce(ctx, s, log); err != nil {
			return err
		}
		sum.Plain = summarizePlain(h)
	}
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
