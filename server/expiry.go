package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/punctual/punctual/rpc"
)

// This file is the server's half of rule 19 of docs/contract.md.

// expiryLinger is how long after a write's expiry its client is given to leave by itself.
const expiryLinger = time.Second

var (
	errExpired    = Refuse(fmt.Errorf("the write expired before it began: %w", rpc.ErrUnavailable))
	errRanTooLong = fmt.Errorf("the write expired while it ran: %w", rpc.ErrUnavailable)
)

// expired reads the clock. After a freeze, the context's timer may not have fired yet.
func (c *call) expired() bool { return !c.expiry.IsZero() && !time.Now().Before(c.expiry) }

// afterExpiry holds back the error of a handler that ran out of time. The expiry comes a little before
// the caller's deadline, and the caller should get the error of its own deadline, not the handler's.
func (c *call) afterExpiry(err error) error {
	if !errors.Is(err, context.DeadlineExceeded) || !c.expired() || isRefusal(err) {
		return err
	}
	linger := time.NewTimer(expiryLinger)
	defer linger.Stop()
	select {
	case <-c.ctx.Done():
	case <-linger.C:
	}
	return errRanTooLong
}
