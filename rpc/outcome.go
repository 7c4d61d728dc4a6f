package rpc

import "errors"

// Outcome is what became of a write.
type Outcome int

const (
	// Unknown means that the write may have applied, or may still.
	Unknown Outcome = iota
	// Applied means that a server acknowledged the write.
	Applied
	// NotApplied is said only with proof: no byte of the request was handed to a
	// connection, or a server refused it before committing anything.
	NotApplied
)

// String is "unknown", "applied" or "not applied".
func (o Outcome) String() string {
	switch o {
	case Applied:
		return "applied"
	case NotApplied:
		return "not applied"
	default:
		return "unknown"
	}
}

// OutcomeOf reports what became of the write that returned err. After
// [NotApplied] it is safe to send it again. After [Unknown], settle it with
// check-and-set: reading the state back is not enough, as the write can land later.
func OutcomeOf(err error) Outcome {
	if err == nil {
		return Applied
	}
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed.Outcome
	}
	return Unknown
}
