package worker

import (
	"context"
	"sync"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/workload"
)

// ClientConfig says what a client calls.
type ClientConfig struct {
	Contender   string
	Servers     []string
	Certificate contender.Certificate
	Fanout      bool   // each poll has a client of its own, and waits for workload.Large
	Rows        int    // of the servers' list
	Program     string // of the worker; empty for this one
	Profile     string // what the paths of its profiles start with; empty for none
}

// Client is a worker that runs a contender's client.
type Client struct{ *Process }

// StartClient returns once the client has read an item and, if there is a list,
// has compared every row of it. The caller kills it.
func StartClient(ctx context.Context, config ClientConfig) (*Client, error) {
	p, _, err := start[None](ctx, config.Program, config.Profile, "Client.Start", config)
	if err != nil {
		return nil, err
	}
	return &Client{p}, nil
}

type clientRole struct {
	ctx     context.Context
	client  contender.Client
	rows    int
	connect func() (contender.Client, error) // set for Fanout

	polls    sync.WaitGroup
	mu       sync.Mutex
	returned Returned
	watched  watched
}

func (c *clientRole) Start(config ClientConfig, _ *None) error {
	kind, err := contender.Named(config.Contender)
	if err != nil {
		return err
	}
	secure, err := config.Certificate.Config()
	if err != nil {
		return err
	}
	if c.client, err = kind.Connect(config.Servers, secure); err != nil {
		return err
	}
	if config.Fanout {
		c.connect = func() (contender.Client, error) { return kind.Connect(config.Servers, secure) }
	}
	if c.rows = config.Rows; c.rows > 0 {
		if err := c.client.List(c.ctx, workload.ListCheck{Rows: c.rows, Step: 1}); err != nil {
			return err
		}
	}
	return c.client.Get(c.ctx, &workload.Items[0], 0)
}
