package httpapi

import (
	"errors"
	"net/http"

	"github.com/punctual/punctual/internal/engine"
	"github.com/punctual/punctual/rpc"
)

// call is one RoundTrip.
type call struct {
	transport *Transport
	cluster   *cluster
	request   *request
	body      *requestBody

	reply       *http.Response
	stream      *attempt       // set if the reply's body is still open
	lastFailure *http.Response // the last answer, if that was a failure
}

func (c *call) do() (*http.Response, error) {
	defer c.body.close()
	var run engine.Call
	err := run.Do(c.request.original.Context(), c.cluster.engine, &c.request.Request, c)
	if c.stream != nil {
		c.reply.Body = c.stream.openStream(c.reply.Body)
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
