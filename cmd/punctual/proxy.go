package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/punctual/punctual/cmd/punctual/internal/admin"
	"github.com/punctual/punctual/cmd/punctual/internal/proxy"
)

const proxyUsage = `Usage: punctual proxy -listen ADDRESS -servers URL,URL,... [flags]

Serves one cluster's HTTP API, with long polls that keep their deadline.
Point NOMAD_ADDR or CONSUL_HTTP_ADDR at it.

`

// proxyFlagNames puts httpapi's errors in the user's terms.
var proxyFlagNames = strings.NewReplacer("httpapi.Config.Servers", "-servers", "httpapi.Config.MaxWait", "-max-wait", "httpapi.Config.MaxConns", "-max-conns",
	"httpapi.Config.TLS", "-tls", "httpapi.Config.Timeout", "-timeout")

// proxySettings is what the flags ask for.
type proxySettings struct {
	proxy.Config
	admin        *proxy.Address // nil without -admin
	certificates *certificates  // nil without -tls
}

func runProxy(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	config, err := proxyConfig(args, stdout, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return exitOK
	}
	metrics := admin.NewMetrics()
	if config.admin != nil {
		config.Count = metrics.Count
		metrics.SetHooks(&config.Upstream.Hooks)
	}
	var p *proxy.Proxy
	if err == nil {
		p, err = proxy.New(config.Config)
	}
	if err != nil {
		fmt.Fprintf(stderr, "punctual proxy: %s\nRun \"punctual proxy -h\" for its flags.\n", proxyFlagNames.Replace(err.Error()))
		return exitUsage
	}
	if err := listenAndServe(ctx, &config, p, metrics); err != nil {
		fmt.Fprintf(stderr, "punctual proxy: %v\n", err)
		return exitFailure
	}
	return exitOK
}

func listenAndServe(ctx context.Context, config *proxySettings, p *proxy.Proxy, metrics *admin.Metrics) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)
	workers.Go(func() { config.certificates.reloadAt(ctx, hangUps, config.Logger) })

	listener, err := config.Listen.Listen()
	if err != nil {
		return err
	}
	if config.admin != nil {
		adminListener, err := config.admin.Listen()
		if err != nil {
			listener.Close()
			return fmt.Errorf("-admin: %w", err)
		}
		config.Logger.Info("serving /health and /metrics", "admin", adminListener.Addr().String())
		workers.Go(func() {
			if err := metrics.Serve(ctx, adminListener, config.Upstream, config.SocketTLS, p.Census); err != nil {
				config.Logger.Error("stopped serving /health and /metrics", "error", err)
			}
		})
	}
	config.Logger.Info("listening", "address", listener.Addr().String())
	if config.Listen.IsRemote() {
		config.Logger.Warn("other machines can use the proxy, and their tokens reach it unencrypted")
	}
	return p.Serve(ctx, listener)
}
