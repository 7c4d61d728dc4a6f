// Package requestid chooses the ID that all the attempts of an idempotent write carry.
package requestid

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"

	"github.com/punctual/punctual/internal/codec"
)

// MaxLength is the longest ID, in bytes.
const MaxLength = 64

// Write tells one write from another. It is the same in every process.
type Write struct {
	method   string
	contents [sha256.Size]byte
}

// WriteOf takes a request as package codec has encoded it.
func WriteOf(method string, request []byte) Write {
	return Write{method, sha256.Sum256(codec.Sorted(request))}
}

// source gives IDs to the writes that are made with one context.
type source interface {
	idFor(Write) (string, error)
}

type sourceKey struct{}

// For returns the ID of a new call. It asks which write that is only if the ID depends on it.
func For(ctx context.Context, which func() (Write, error)) (string, error) {
	s, ok := ctx.Value(sourceKey{}).(source)
	if !ok {
		return rand.Text(), nil
	}
	write, err := which()
	if err != nil {
		return "", err
	}
	return s.idFor(write)
}

// Chosen returns a context whose write has the caller's own ID.
func Chosen(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, sourceKey{}, &chosen{id: id})
}

var errReused = errors.New("CallOptions.RequestID has named a different write, and a store would drop this one; give each write a context with an ID of its own")

type chosen struct {
	id    string
	once  sync.Once
	first Write
}

func (c *chosen) idFor(write Write) (string, error) {
	if len(c.id) > MaxLength {
		return "", fmt.Errorf("CallOptions.RequestID has %d bytes, and the limit is %d", len(c.id), MaxLength)
	}
	if c.once.Do(func() { c.first = write }); write != c.first {
		return "", errReused
	}
	return c.id, nil
}

// Handling returns the context of a handler, whose own writes get the same IDs each time that it runs for
// that request. Call done when it returns.
func Handling(ctx context.Context, id string, request Write) (_ context.Context, done func()) {
	h := &handling{id: id, request: request, made: map[Write]int{}}
	return context.WithValue(ctx, sourceKey{}, h), func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.made = nil
	}
}

type handling struct {
	id      string
	request Write

	mu   sync.Mutex
	made map[Write]int // nil once the handler has returned
}

// idFor goes by contents, and not by the order of the calls: in another order, one write would take the ID of another and be dropped.
func (h *handling) idFor(write Write) (string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.made == nil {
		return rand.Text(), nil
	}
	h.made[write]++
	if write == h.request && h.made[write] == 1 {
		return h.id, nil // the caller's next attempt may reach that server directly
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %x %d", h.id, write.method, write.contents, h.made[write]))
	return hex.EncodeToString(sum[:16]), nil
}
