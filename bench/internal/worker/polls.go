package worker

import (
	"context"
	"time"

	"github.com/punctual/punctual/bench/internal/workload"
)

// Returned describes the polls that have returned.
type Returned struct {
	Polls, Errors int
	FirstError    string
	Last          time.Time // when the last returned
}

// Poll starts n more polls for the server's first write, each on a goroutine of its own.
func (c *Client) Poll(ctx context.Context, n int) error {
	_, err := call[None](ctx, c.Process, "Client.Poll", n)
	return err
}

// Returned reports on the polls so far.
func (c *Client) Returned(ctx context.Context) (Returned, error) {
	return call[Returned](ctx, c.Process, "Client.Returned", None{})
}

// Join waits for all polls to return.
func (c *Client) Join(ctx context.Context) (Returned, error) {
	return call[Returned](ctx, c.Process, "Client.Join", None{})
}

func (c *clientRole) Poll(n int, _ *None) error {
	for i := range n {
		c.polls.Go(func() {
			c.record(c.client.Get(c.ctx, &workload.Items[i%len(workload.Items)], workload.FirstIndex))
		})
	}
	return nil
}

func (c *clientRole) record(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.returned.Polls++
	c.returned.Last = time.Now()
	if err != nil {
		if c.returned.Errors++; c.returned.Errors == 1 {
			c.returned.FirstError = err.Error()
		}
	}
}

func (c *clientRole) Returned(_ None, returned *Returned) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	*returned = c.returned
	return nil
}

func (c *clientRole) Join(_ None, returned *Returned) error {
	c.polls.Wait()
	return c.Returned(None{}, returned)
}
