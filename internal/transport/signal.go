package transport

// signal wakes one waiter, now or when it next waits. The waiter looks for itself at what changed.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
