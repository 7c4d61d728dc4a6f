package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/bench/internal/workload"
)

// Returned describes the polls that have returned.
type Returned struct {
	Polls, Errors int
	FirstError    string
	Last          time.Time // when the last returned
	Retired       int64     // connections of Punctual's
}

// Err is for a measurement in which nothing may fail.
func (r Returned) Err() error {
	if r.Errors > 0 || r.Retired > 0 {
		return fmt.Errorf("%d connections were retired, and %d polls failed: %s", r.Retired, r.Errors, r.FirstError)
	}
	return nil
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
		client, item := c.client, &workload.Items[i%len(workload.Items)]
		if c.connect != nil {
			own, err := c.connect()
			if err != nil {
				return err
			}
			client, item = own, &workload.Large
		}
		c.startPoll(client, item)
	}
	return nil
}

func (c *clientRole) startPoll(client contender.Client, item *workload.Item) {
	c.polls.Go(func() { c.record(client.Get(c.ctx, item, workload.FirstIndex)) })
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
	returned.Retired = contender.Retired.Load()
	return nil
}

func (c *clientRole) Join(_ None, returned *Returned) error {
	c.polls.Wait()
	return c.Returned(None{}, returned)
}
