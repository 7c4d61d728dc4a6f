package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/punctual/punctual/internal/route"
)

// Rounds that end one another take no time, so they would keep a core busy for as long as the outage lasts.
func TestAWatchWithNoConnectionSettlesOnARoundThatWaitsForOne(t *testing.T) {
	for _, checked := range []*route.Session{nil, {}} {
		for _, parks := range []bool{false, true} {
			for start := reading; start <= outageReported; start++ {
				w := Watch{series: series{phase: start}, hasState: true, parks: parks, checked: checked}
				w.allows(nil)
				assert.True(t, w.allows(nil), "from phase %d; parks: %t; checked: %t", start, parks, checked != nil)
			}
		}
	}
}
