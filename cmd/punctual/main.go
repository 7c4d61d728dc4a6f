// Command punctual brings Punctual to programs that do not import it. Run it
// without arguments for a list of its commands.
//
// # The JSON of punctual doctor
//
// The output is {"ok": …, "servers": […]}. A server's fields are left out if they were not found out.
//
//   - server, address, ok: the entry in the list, the address that was dialled, and whether it passed.
//   - tcp_ms, round_trip_ms, poll_late_ms: milliseconds.
//   - tls, days_left: whether the port spoke TLS; whole days for server, client and ca, negative once expired. A
//     client certificate that has expired is not loaded, so only problem tells of it.
//   - protocol: "RPC", "HTTP" or "gossip".
//   - product: "Nomad" or "Consul".
//   - leader: an address.
//   - token: "accepted" or "none".
//   - poll: "unchanged" or "changed".
//   - region, cluster: the server's own region or datacenter; the number of its cluster, from 1, only if the list
//     has several.
//   - problem: step (name, tcp, tls, protocol, leader, cluster, token or poll), cause and fix.
//   - warnings: a list of texts.
//
// The wording of cause, fix and warnings may change.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

// The exit codes of every command.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// A command's context ends at the first SIGINT or SIGTERM. run returns the exit code.
type command struct {
	name, summary string
	run           func(ctx context.Context, args []string, stdout, stderr io.Writer) int
}

var commands = []command{
	{"proxy", "serve Nomad's or Consul's HTTP API, with long polls that keep their deadline", runProxy},
	{"doctor", "check each server, and say what to change if it cannot be used", runDoctor},
	{"version", "print the version", runVersion},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		usage(stderr)
		return exitUsage
	}
	switch args[0] {
	case "help", "-h", "-help", "--help":
		usage(stdout)
		return exitOK
	}
	for _, c := range commands {
		if c.name == args[0] {
			return c.run(ctx, args[1:], stdout, stderr)
		}
	}
	fmt.Fprintf(stderr, "punctual: unknown command %q\n\n", args[0])
	usage(stderr)
	return exitUsage
}

func usage(w io.Writer) {
	fmt.Fprint(w, "Usage: punctual COMMAND [flags]\n\nCommands:\n")
	for _, c := range commands {
		fmt.Fprintf(w, "  %-8s %s\n", c.name, c.summary)
	}
	fmt.Fprint(w, "\nRun \"punctual COMMAND -h\" for a command's flags.\n")
}
