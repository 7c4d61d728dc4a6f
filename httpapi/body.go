package httpapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
)

// maxKeptBody is how much of a request's body is held in memory, so that it can be sent again.
const maxKeptBody = 8 << 20

var errBodySpent = errors.New("the request's body is too large to be sent again")

// requestBody gives each attempt the body of the caller's request. A nil one is empty.
type requestBody struct {
	original io.ReadCloser
	length   int64
	get      func() (io.ReadCloser, error) // nil if it can be read only once
	once     io.Reader
	spent    atomic.Bool
}

func readBody(req *http.Request) (*requestBody, error) {
	if req.Body == nil || req.Body == http.NoBody {
		return nil, nil
	}
	b := &requestBody{original: req.Body, length: req.ContentLength, get: req.GetBody, once: req.Body}
	if b.get != nil || req.ContentLength > maxKeptBody {
		return b, nil
	}
	start, err := io.ReadAll(io.LimitReader(req.Body, maxKeptBody+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read the request's body: %w", err)
	case len(start) > maxKeptBody:
		b.once = io.MultiReader(bytes.NewReader(start), req.Body)
	case req.ContentLength > 0 && req.ContentLength != int64(len(start)):
		return nil, fmt.Errorf("the request's ContentLength is %d, but its body has %d bytes", req.ContentLength, len(start))
	default:
		b.length = int64(len(start))
		b.get = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(start)), nil }
	}
	return b, nil
}

// attach gives the body to one attempt's request.
func (b *requestBody) attach(req *http.Request) (err error) {
	req.Body, req.GetBody, req.ContentLength = nil, nil, 0
	switch {
	case b == nil:
		return nil
	case b.get != nil:
		req.Body, err = b.get()
	case b.spent.Swap(true):
		return errBodySpent
	default:
		req.Body = io.NopCloser(b.once)
	}
	req.ContentLength = b.length
	return err
}

func (b *requestBody) close() {
	if b != nil {
		b.original.Close()
	}
}
