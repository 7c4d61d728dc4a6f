package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/cmd/punctual/internal/proxy"
	"github.com/punctual/punctual/internal/input"
)

const proxyUsage = `Usage: punctual proxy -listen ADDRESS -servers URL,URL,... [flags]

Serves one cluster's HTTP API, with long polls that keep their deadline.
Point NOMAD_ADDR or CONSUL_HTTP_ADDR at it.

`

// proxyFlagNames puts httpapi's errors in the user's terms.
var proxyFlagNames = strings.NewReplacer("httpapi.Config.Servers", "-servers", "httpapi.Config.MaxWait", "-max-wait", "httpapi.Config.MaxConns", "-max-conns",
	"httpapi.Config.TLS", "-tls")

func runProxy(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	config, err := proxyConfig(args, stdout, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return exitOK
	}
	var p *proxy.Proxy
	if err == nil {
		p, err = proxy.New(config)
	}
	if err != nil {
		fmt.Fprintf(stderr, "punctual proxy: %s\nRun \"punctual proxy -h\" for its flags.\n", proxyFlagNames.Replace(err.Error()))
		return exitUsage
	}

	listener, err := config.Listen.Listen()
	if err == nil {
		config.Logger.Info("listening", "address", listener.Addr().String())
		if config.Listen.IsRemote() {
			config.Logger.Warn("other machines can use the proxy, and their tokens reach it unencrypted")
		}
		err = p.Serve(ctx, listener)
	}
	if err != nil {
		fmt.Fprintf(stderr, "punctual proxy: %v\n", err)
		return exitFailure
	}
	return exitOK
}

// proxyConfig reads the flags. It does not listen.
func proxyConfig(args []string, help, log io.Writer) (config proxy.Config, err error) {
	flags := flag.NewFlagSet("proxy", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	listen := flags.String("listen", "", "the `address` to serve: 127.0.0.1:port, or unix:///path for a socket file")
	flags.Func("servers", "the agents or servers, as `URLs` separated by commas; the first is preferred", appendList(&config.Upstream.Servers))
	product := flags.String("tls", "", "take certificates from the usual variables of this `product`: nomad or consul")
	lend := flags.Bool("lend-certificate", false, "show a client certificate though -listen is a port; whoever reaches the port can use it")
	flags.Var((*duration)(&config.Upstream.MaxWait), "max-wait", "the longest `time`, such as 30s, to ask of a server at once; set it behind a load balancer")
	flags.IntVar(&config.Upstream.MaxConns, "max-conns", 0, "the most connections to one server; 0 finds its limit")
	allowRemote := flags.Bool("allow-remote", false, "let -listen be off loopback; other machines can then use the proxy")
	flags.Func("hosts", "other `names` by which clients reach the proxy, separated by commas", appendList(&config.Hosts))
	levelName := flags.String("log-level", "info", "the least `level` to log: debug, info, warn or error")

	var level slog.Level
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(help, proxyUsage)
		flags.SetOutput(help)
		flags.PrintDefaults()
		return config, err
	case err != nil:
		return config, err
	case flags.NArg() > 0: // not quoted, since a URL can hold a token
		return config, errors.New("an argument follows the flags; separate servers by commas, with no spaces")
	case *listen == "":
		return config, errors.New("-listen is required, such as -listen 127.0.0.1:8501")
	case len(config.Upstream.Servers) == 0:
		return config, errors.New("-servers is required, such as -servers http://10.0.0.1:8500,http://10.0.0.2:8500")
	case slices.ContainsFunc(config.Hosts, isNotHost):
		return config, errors.New("-hosts takes names or IP addresses, with no scheme, port or wildcard")
	case level.UnmarshalText([]byte(input.Clean(*levelName))) != nil:
		return config, fmt.Errorf("-log-level is %q, not debug, info, warn or error", *levelName)
	}

	switch config.Listen, err = proxy.ParseAddress(*listen, *allowRemote); {
	case errors.Is(err, proxy.ErrNotLoopback):
		return config, fmt.Errorf("-listen: %w; use 127.0.0.1, or add -allow-remote", err)
	case err != nil:
		return config, fmt.Errorf("-listen: %w", err)
	}
	config.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: level}))
	if level <= slog.LevelDebug {
		config.Upstream.Hooks = logAttempts(config.Logger)
	}
	err = setProxyTLS(&config, input.Word(*product), *lend)
	return config, err
}

var hostName = regexp.MustCompile(`^[\w.-]+$`)

func isNotHost(text string) bool {
	_, err := netip.ParseAddr(text)
	return err != nil && !hostName.MatchString(text)
}

func logAttempts(logger *slog.Logger) client.Hooks {
	return client.Hooks{Attempt: func(e client.AttemptEvent) {
		logger.Debug("attempt", "request", e.Method, "server", e.Server, "number", e.Attempt, "wait", e.Wait, "took", e.Duration, "error", e.Err)
	}}
}
