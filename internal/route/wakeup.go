package route

// Wakeup ends pauses: a connection came up, a leader was named, or no dial can succeed.
// Each fires once, and the router then makes the next.
type Wakeup struct {
	fired chan struct{}
	err   error // why there will be no connection; set before fired is closed
}

func newWakeup() *Wakeup { return &Wakeup{fired: make(chan struct{})} }

// Fired is closed when there is a reason to try again.
func (w *Wakeup) Fired() <-chan struct{} { return w.fired }

// notify signals on a channel with room for one, without waiting.
func notify(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
