package server

import "errors"

type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// Refuse marks a handler's error as raised before anything was committed. The
// client then reports the write as [rpc.NotApplied], and sends it again if err wraps
// [rpc.ErrUnavailable], [rpc.ErrNoLeader] or [rpc.ErrRateLimited]. Without the mark,
// a failed write is [rpc.Unknown] and is not retried. Refuse(nil) is nil.
func Refuse(err error) error {
	if err == nil {
		return nil
	}
	return refusal{err}
}

func isRefusal(err error) bool { return errors.As(err, new(refusal)) }
