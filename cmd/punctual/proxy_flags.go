package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"regexp"
	"slices"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/cmd/punctual/internal/proxy"
	"github.com/punctual/punctual/internal/defaults"
	"github.com/punctual/punctual/internal/input"
)

// proxyConfig reads the flags. It does not listen.
func proxyConfig(args []string, help, log io.Writer) (config proxySettings, err error) {
	flags := flag.NewFlagSet("proxy", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	listen := flags.String("listen", "", "the `address` to serve: 127.0.0.1:port, or unix:///path for a socket file")
	adminText := flags.String("admin", "", "the `address` at which to serve /health and /metrics")
	flags.Func("servers", "the agents or servers, as `URLs` separated by commas; the first is preferred", appendList(&config.Upstream.Servers))
	product := flags.String("tls", "", "take certificates from the usual variables of this `product`: nomad or consul")
	lend := flags.Bool("lend-certificate", false, "show a client certificate though -listen is a port; whoever reaches the port can use it")
	config.Upstream.Timeout = defaults.Timeout
	flags.Var((*duration)(&config.Upstream.Timeout), "timeout", "the `time` for which a request that does not block is retried")
	flags.Var((*duration)(&config.Upstream.MaxWait), "max-wait", "the longest `time`, such as 30s, to ask of a server at once; set it behind a load balancer")
	flags.IntVar(&config.Upstream.MaxConns, "max-conns", 0, "the most connections to one server; 0 finds its limit")
	allowRemote := flags.Bool("allow-remote", false, "let -listen and -admin be off loopback; other machines can then use the proxy")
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
	case config.Upstream.Timeout <= 0:
		return config, fmt.Errorf("-timeout is %v; it must be above 0", config.Upstream.Timeout)
	case slices.ContainsFunc(config.Hosts, isNotHost):
		return config, errors.New("-hosts takes names or IP addresses, with no scheme, port or wildcard")
	case level.UnmarshalText([]byte(input.Clean(*levelName))) != nil:
		return config, fmt.Errorf("-log-level is %q, not debug, info, warn or error", *levelName)
	}

	if config.Listen, err = addressFlag("-listen", *listen, *allowRemote); err != nil {
		return config, err
	}
	if *adminText != "" {
		config.admin = new(proxy.Address)
		if *config.admin, err = addressFlag("-admin", *adminText, *allowRemote); err != nil {
			return config, err
		}
	}
	config.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: level}))
	if level <= slog.LevelDebug {
		config.Upstream.Hooks = logAttempts(config.Logger)
	}
	err = setProxyTLS(&config, input.Word(*product), *lend)
	return config, err
}

func addressFlag(name, text string, allowRemote bool) (proxy.Address, error) {
	address, err := proxy.ParseAddress(text, allowRemote)
	switch {
	case errors.Is(err, proxy.ErrNotLoopback):
		return address, fmt.Errorf("%s: %w; use 127.0.0.1, or add -allow-remote", name, err)
	case err != nil:
		return address, fmt.Errorf("%s: %w", name, err)
	}
	return address, nil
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
