package route

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAGapDoublesAndIsForgotten(t *testing.T) {
	gap, now := Gap{First: time.Second, Longest: 5 * time.Second, ForgetAfter: time.Minute}, time.Now()
	for _, want := range []time.Duration{1, 2, 4, 5, 5} {
		want *= time.Second
		assert.True(t, gap.Allow(now))
		assert.Equal(t, want, gap.Length(now))
		assert.False(t, gap.Allow(now.Add(want-1)))
		now = now.Add(want + want/8)
	}

	now = now.Add(2 * time.Minute)
	assert.True(t, gap.Allow(now))
	assert.Equal(t, time.Second, gap.Length(now))
}
