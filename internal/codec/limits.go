package codec

import (
	"errors"
	"math"
)

// The classes of this package's errors.
var (
	ErrTooLarge  = errors.New("message too large")
	ErrMalformed = errors.New("malformed message")
)

const (
	// maxLen caps every caller's limit, so that offsets and counts fit 32 bits.
	maxLen = math.MaxInt32

	// maxDepth is how many arrays and maps may enclose one another.
	maxDepth = 100

	// By default a value may decode to growthFactor times its length, plus growthFloor.
	growthFactor = 32
	growthFloor  = 64 << 20
)
