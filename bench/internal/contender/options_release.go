//go:build release

package contender

import "github.com/punctual/punctual/client"

// The release has no such option.
var reuseRows []client.WatchOption
