package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/punctual/punctual/internal/rig/stress"
)

func main() {
	stress.Program{Name: "stress", Duration: time.Minute, MaxWait: 10 * time.Second, Lister: newLister}.Main()
}

// newLister polls with the standard library. It has no retry logic: c comes from httpapi.
func newLister(baseURL string, c *http.Client) (stress.ListJobs, error) {
	return func(ctx context.Context, prefix string, index uint64, wait time.Duration) ([]stress.Job, uint64, error) {
		params := url.Values{"prefix": {prefix}, "index": {strconv.FormatUint(index, 10)}, "wait": {wait.String()}}
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, baseURL+"/v1/jobs?"+params.Encode(), nil)
		if err != nil {
			return nil, 0, err
		}
		req.Header.Set("Accept-Encoding", "identity") // gzip costs Nomad several times what a short list does
		resp, err := c.Do(req)
		if err != nil {
			return nil, 0, err
		}
		defer resp.Body.Close()
		return readList(resp)
	}, nil
}

func readList(resp *http.Response) (jobs []stress.Job, index uint64, err error) {
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, 0, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, 0, fmt.Errorf("%s: %q", resp.Status, body)
	}
	if index, err = strconv.ParseUint(resp.Header.Get("X-Nomad-Index"), 10, 64); err != nil {
		return nil, 0, fmt.Errorf("X-Nomad-Index: %w", err)
	}
	err = json.Unmarshal(body, &jobs)
	return jobs, index, err
}
