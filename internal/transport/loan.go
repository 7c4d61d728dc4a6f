package transport

import "sync"

// A loan lets the inbox fill a stream's reader while the stream's goroutine waits. Until that goroutine
// ran, yamux would gather a large reply in a buffer of its own, which it doubles and never reuses.
type loan struct {
	mu    sync.Mutex
	open  bool
	moved int32 // bytes; it ends at a window, so that a goroutine which does not run still holds its peer back
}

// leastLent is how many unread bytes are worth the inbox's time.
const leastLent = 8 << 10

func (l *loan) begin() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open, l.moved = true, 0
}

// end reports whether the inbox has moved any bytes.
func (l *loan) end() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = false
	return l.moved > 0
}

func (s *Stream) pullIfLent() {
	unread := s.unread.Load()
	if unread < leastLent {
		return
	}
	s.loan.mu.Lock()
	defer s.loan.mu.Unlock()
	if s.loan.open && s.loan.moved < replyWindow {
		s.loan.moved += int32(unread)
		s.move() // if it fails, the stream has ended
	}
}
