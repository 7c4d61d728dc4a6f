package codec

import (
	"errors"
	"math"
)

var (
	// ErrTooLarge means that a value is past a limit on its length, its depth or
	// the memory that it would decode to.
	ErrTooLarge = errors.New("message too large")

	// ErrMalformed means that bytes are not msgpack, or do not fit the type that
	// they were to be decoded into.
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
