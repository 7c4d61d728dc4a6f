//go:build !release

package contender

import "github.com/punctual/punctual/client"

var reuseRows = []client.WatchOption{client.ReuseRows()}
