package transport

// signal wakes one waiter, now or when it next waits. The waiter must check what changed.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
