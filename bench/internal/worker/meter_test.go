package worker

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMeterCountsFramesHoweverTheyAreSplit(t *testing.T) {
	wire := slices.Concat(
		[]byte{6},
		[]byte{0, 2, 0, 1, 0, 0, 0, 0, 0, 0, 0, 9},                // a ping
		[]byte{0, 2, 0, 2, 0, 0, 0, 0, 0, 0, 0, 9},                // the answer to one
		[]byte{0, 1, 0, 1, 0, 0, 0, 1, 0, 0, 0, 9},                // an open
		[]byte{0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 3, 'a', 'b', 'c'}, // data
		[]byte{0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 'd'},
	)
	for size := 1; size <= len(wire); size++ {
		var m meter
		d := direction{fromClient: true, skip: 1}
		for chunk := range slices.Chunk(wire, size) {
			m.count(&d, chunk)
		}
		assert.Equal(t, Traffic{Messages: 3, Frames: 5, Bytes: len(wire)}, m.read(), "in chunks of %d", size)
	}
}
