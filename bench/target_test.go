package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestVerdicts(t *testing.T) {
	type medians = map[string]float64
	less := target{judged: []string{"mixed", "punctual"}, ratio: 0.6, beatsOthers: true}
	more := target{judged: []string{"punctual"}, ratio: 1.4, more: true, beatsOthers: true}

	assert.Equal(t, "yes", less.met(medians{"incumbent": 10, "mixed": 5, "punctual": 6}))
	assert.Equal(t, "**no**", less.met(medians{"incumbent": 10, "mixed": 7, "punctual": 5}))
	assert.Equal(t, blank, less.met(medians{"incumbent": 10, "punctual": 5}))
	assert.Equal(t, "yes", more.met(medians{"incumbent": 10, "punctual": 15}))
	assert.Equal(t, "**no**", more.met(medians{"incumbent": 10, "punctual": 13}))
	assert.Equal(t, "yes", more.ahead(medians{"punctual": 15, "grpc": 14, "http": 9}))
	assert.Equal(t, "**no**", more.ahead(medians{"punctual": 15, "grpc": 14, "http": 16}))
}

func TestASeriesPrintsItsMedianAndSpread(t *testing.T) {
	assert.Equal(t, "10,050 ±10%", series{90_000, 9045, 10_050, 1, 11_055}.String())
	assert.Equal(t, "1.50", series{2, 1}.String())
}
