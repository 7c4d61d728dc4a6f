package httpapi

import (
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/rpc"
)

// call is one RoundTrip.
type call struct {
	transport *Transport
	cluster   *cluster
	request   *request
	body      *requestBody

	reply     *http.Response
	endStream func() // set if the reply's body is still open

	mu          sync.Mutex     // a hedged attempt can fail on a goroutine of its own
	lastFailure *http.Response // the last answer, if that was a failure
}

func (c *call) do() (*http.Response, error) {
	defer c.body.close()
	var run engine.Call
	do := run.Do
	if c.request.failFast {
		do = run.DoFailFast
	}
	err := do(c.request.original.Context(), c.cluster.engine, &c.request.Request, &exchange{call: c})
	if err == nil && c.endStream != nil {
		c.reply.Body = closeOnce(c.reply.Body, func() {
			c.endStream()
			c.transport.release(c.cluster)
		})
		return c.reply, nil
	}
	c.transport.release(c.cluster)
	switch {
	case err == nil:
		return c.reply, nil
	case c.failedWithAnswer(err):
		return c.lastFailure, nil
	default:
		return nil, err
	}
}

// failedWithAnswer reports whether the last answer stands for err. An earlier
// refusal must not stand for a write that may have been applied since.
func (c *call) failedWithAnswer(err error) bool {
	_, said := errors.AsType[*rpc.ServerError](err)
	switch {
	case c.lastFailure == nil, c.request.original.Context().Err() != nil, errors.Is(err, rpc.ErrClosed):
		return false
	case c.request.Kind == rpc.KindWrite && rpc.OutcomeOf(err) == rpc.Unknown:
		return said
	case c.lastFailure.StatusCode == http.StatusForbidden: // a stale denial counts only once the leader has repeated it (rule 6)
		return errors.Is(err, rpc.ErrPermissionDenied)
	default:
		return said || errors.Is(err, rpc.ErrUnavailable) || errors.Is(err, errBodySpent)
	}
}

func (c *call) setLastFailure(reply *http.Response) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastFailure = reply
}

// streamBody frees what a stream holds, when it is closed or has ended.
type streamBody struct {
	io.ReadCloser
	end func()
}

// closeOnce keeps the Write method that the body has after an upgrade.
func closeOnce(body io.ReadCloser, end func()) io.ReadCloser {
	stream := &streamBody{body, sync.OnceFunc(end)}
	if w, ok := body.(io.Writer); ok {
		return struct {
			io.ReadCloser
			io.Writer
		}{stream, w}
	}
	return stream
}

func (b *streamBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if _, upgraded := b.ReadCloser.(io.Writer); err != nil && !upgraded {
		b.end()
	}
	return n, err
}

func (b *streamBody) Close() error {
	b.end()
	return b.ReadCloser.Close()
}
