package rpc

import "errors"

// Outcome is what became of a write.
type Outcome int

const (
	// Unknown means that the write may have been applied, or may be applied later.
	Unknown Outcome = iota
	// Applied means that a server acknowledged the write.
	Applied
	// NotApplied means that the write certainly was not applied: no byte of the request was handed to a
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
// [NotApplied] it is safe to send it again. After [Unknown], repeat it only with
// check-and-set. Reading the state back is not enough, as the write can be applied later.
func OutcomeOf(err error) Outcome {
	if err == nil {
		return Applied
	}
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed.Outcome
	}
	return Unknown
}
