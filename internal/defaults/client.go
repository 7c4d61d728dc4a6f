package defaults

import "time"

// The defaults that the RPC client and the HTTP transport share.
const (
	Timeout       = 15 * time.Second
	Grace         = 15 * time.Second
	Slack         = 50 * time.Millisecond
	DialTimeout   = 2 * time.Second
	KeepAlive     = 3 * time.Second
	LeaderCheck   = time.Second
	IdleTimeout   = 90 * time.Second
	MaxReplyBytes = 256 << 20
)
