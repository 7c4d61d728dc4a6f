package stress

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

// A symptom is what a sick server does with calls to its store.
type symptom string

const (
	healthy symptom = ""
	hangs   symptom = "hangs"
	fails   symptom = "fails"
)

var errSick = server.Refuse(fmt.Errorf("%w: this server is sick", rpc.ErrUnavailable))

// health is a server's symptom, which the run sets by writing it to a file.
type health struct {
	path string // "" if the server never falls sick

	mu      sync.Mutex
	symptom symptom
	lasts   context.Context // ends when the symptom changes
	end     context.CancelFunc
}

func newHealth(path string) *health {
	h := &health{path: path}
	h.lasts, h.end = context.WithCancel(context.Background())
	return h
}

func (h *health) refresh() error {
	if h.path == "" {
		return nil
	}
	text, err := os.ReadFile(h.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if symptom(text) != h.symptom {
		h.end()
		h.symptom = symptom(text)
		h.lasts, h.end = context.WithCancel(context.Background())
	}
	return nil
}

func (h *health) current() (symptom, context.Context) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.symptom, h.lasts
}

// admit refuses a call while the server fails calls, and holds it while the server hangs.
func (h *health) admit(ctx context.Context) error {
	for {
		switch now, lasts := h.current(); now {
		case healthy:
			return nil
		case fails:
			return errSick
		default:
			select {
			case <-lasts.Done():
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// block is [server.Block], except that a sickness also strikes the polls that are parked.
// One that was held is answered with the present state when the server recovers.
func (h *health) block(ctx context.Context, req *getRequest, index *server.Index, read func() (*getReply, error)) (*getReply, error) {
	if now, lasts := h.current(); now == healthy {
		whileHealthy, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(lasts, cancel)()
		if reply, err := server.Block(whileHealthy, req.Options, index, read); lasts.Err() == nil {
			return reply, err
		}
	}
	if err := h.admit(ctx); err != nil {
		return nil, err
	}
	return read()
}
