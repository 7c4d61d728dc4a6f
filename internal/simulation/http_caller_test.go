package simulation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/rpc"
)

// httpCaller makes requests as Nomad's and Consul's own clients do. It knows only what they would: the answer, or the error.
type httpCaller struct {
	*httpapi.Transport
	spec *dialect.Spec
	base string
}

func newHTTPCaller(w *world) httpCaller {
	cfg := httpapi.Config{Dial: w.cluster.ClientConfig().Dial}
	for _, addr := range slices.Concat(w.addrs[w.first:], w.addrs[:w.first]) {
		cfg.Servers = append(cfg.Servers, "http://"+addr)
	}
	w.observeHTTP(&cfg)
	transport, err := httpapi.New(cfg)
	require.NoError(w.t, err)
	spec, err := dialect.Of(w.dialect)
	require.NoError(w.t, err)
	return httpCaller{transport, spec, cfg.Servers[0]}
}

func (c httpCaller) get(ctx context.Context, m rpc.QueryMethod[getRequest, getReply], req getRequest) (*getReply, error) {
	params, limit := url.Values{}, timeout
	if req.AllowStale {
		params.Set("stale", "")
	}
	if req.MinQueryIndex > 0 {
		params.Set("index", fmt.Sprint(req.MinQueryIndex))
		limit = req.TimeToBlock() + grace
	}
	if req.MaxQueryTime > 0 {
		params.Set("wait", req.MaxQueryTime.String())
	}
	path := pathOf(m)
	if planOf(ctx).holder {
		path = strings.Replace(path, "/namespace/", "/kv/", 1)
		params.Set("consistent", "")
	}
	index, header, body, err := c.do(ctx, http.MethodGet, path+"?"+params.Encode(), "", limit)
	if err != nil {
		return nil, err
	}
	reply := new(getReply)
	reply.Index, reply.Padding = index, body
	reply.ReadAt, err = strconv.ParseInt(header.Get(readAtHeader), 10, 64)
	return reply, errors.Join(err, reply.Origin.UnmarshalBinary([]byte(header.Get(originHeader))))
}

func (c httpCaller) put(ctx context.Context, m rpc.Method[putRequest, putReply]) (uint64, error) {
	index, _, _, err := c.do(ctx, http.MethodPut, pathOf(m), putBody, timeout)
	return index, err
}

// do turns an answer that is a failure into the error that package client would give, so that the same checks
// apply. Past limit the answer stands for "unavailable", unless it is one that should not be retried or believed.
func (c httpCaller) do(ctx context.Context, verb, target, content string, limit time.Duration) (index uint64, header http.Header, body []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, verb, c.base+target, strings.NewReader(content))
	if err != nil {
		return 0, nil, nil, err
	}
	if planOf(ctx).hasToken {
		req.Header.Set("Authorization", "Bearer token")
	}
	start := time.Now()
	reply, err := c.Client().Do(req)
	if err != nil {
		return 0, nil, nil, err
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(reply.Body); err != nil {
		return 0, nil, nil, err
	}
	if reply.StatusCode == http.StatusOK {
		index, err = strconv.ParseUint(reply.Header.Get(headerOf(c.spec, "Index")), 10, 64)
		return index, reply.Header, body, err
	}

	meaning := c.spec.Classify(string(body))
	failure := &rpc.Error{Method: verb, Server: reply.Header.Get(serverHeader), Cause: &rpc.ServerError{Message: string(body), Class: meaning.Class}}
	if meaning.Refused {
		failure.Outcome = rpc.NotApplied
	}
	if time.Since(start) >= limit && (errors.Is(failure, rpc.ErrNoLeader) || errors.Is(failure, rpc.ErrRateLimited)) {
		failure.Cause = fmt.Errorf("%w: %w", rpc.ErrUnavailable, failure.Cause)
	}
	return 0, nil, nil, failure
}

func planOf(ctx context.Context) callPlan {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		return c.callPlan
	}
	return callPlan{} // one of the crowd
}
