package stress

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

// An httpCaller lists and registers jobs through httpapi.
type httpCaller struct {
	ListJobs
	transport *httpapi.Transport
	baseURL   string
}

// The bodies of PUT /v1/jobs and its reply.
type (
	registration struct{ Job nomad.Job }
	registered   struct{ JobModifyIndex uint64 }
)

func baseURL(addr string) string { return "http://" + addr }

// newHTTPCaller takes the settings that an RPC client would have.
func newHTTPCaller(p Program, cfg client.Config) (caller, error) {
	var urls []string
	for _, addr := range cfg.Servers {
		urls = append(urls, baseURL(addr))
	}
	t, err := httpapi.New(httpapi.Config{
		Servers: urls, KeepAlive: cfg.KeepAlive, DialTimeout: cfg.DialTimeout, Logger: cfg.Logger, Hooks: cfg.Hooks,
	})
	if err != nil {
		return nil, err
	}
	list, err := p.Lister(urls[0], t.Client())
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return httpCaller{list, t, urls[0]}, nil
}

func (c httpCaller) put(ctx context.Context, key int, value uint64) (uint64, error) {
	body, err := json.Marshal(registration{newJob(key, value)})
	if err != nil {
		return 0, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, c.baseURL+"/v1/jobs", bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	resp, err := c.transport.Client().Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(resp.Body); err != nil {
		return 0, err
	}
	if resp.StatusCode != http.StatusOK {
		failure := &rpc.Error{Method: "PUT /v1/jobs", Cause: fmt.Errorf("%s: %q", resp.Status, body)}
		if resp.StatusCode < http.StatusInternalServerError || dialect.ClassifyEither(strings.TrimSpace(string(body))).Refused {
			failure.Outcome = rpc.NotApplied
		}
		return 0, failure
	}
	var reply registered
	err = json.Unmarshal(body, &reply)
	return reply.JobModifyIndex, err
}

func (c httpCaller) close() { c.transport.Close() }
