package main

import (
	"context"
	"crypto/tls"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/punctual/punctual/internal/text"
)

type tlsSource = func() (*tls.Config, error)

// certificates are those of -tls. Each dial reads the files anyway, but passes over a bad one in silence.
type certificates struct {
	read   func() (tlsSource, error)
	source atomic.Pointer[tlsSource]
}

func (c *certificates) current() (*tls.Config, error) { return (*c.source.Load())() }

func (c *certificates) load() error {
	source, err := c.read()
	if err == nil {
		c.source.Store(&source)
	}
	return err
}

// reloadAt leaves open connections alone, so no poll is dropped. c may be nil.
func (c *certificates) reloadAt(ctx context.Context, signals <-chan os.Signal, logger *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
		}
		if c == nil {
			logger.Info("there are no certificates to reload, as -tls is not set")
		} else if err := c.load(); err != nil {
			logger.Error("cannot reload the certificates; the old ones stay in use", "error", text.Escape(err.Error()))
		} else {
			logger.Info("reloaded the certificates")
		}
	}
}
