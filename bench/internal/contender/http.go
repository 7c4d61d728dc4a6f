package contender

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/nomad"
)

func serveHTTP(l net.Listener, store *workload.Store) error {
	mux := http.NewServeMux()
	mux.Handle("POST /get", jsonHandler(store.Get))
	mux.Handle("POST /list", jsonHandler(func(context.Context, *workload.Request) (*nomad.AllocationListReply, error) {
		return store.List, nil
	}))
	return http.Serve(l, mux)
}

func jsonHandler[Reply any](handler func(context.Context, *workload.Request) (*Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var req workload.Request
		if err := json.NewDecoder(r.Body).Decode(&req); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply, err := handler(r.Context(), &req)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reply) // the client reports a reply that is cut short
	}
}

type httpClient struct {
	*http.Client
	getURL, listURL string
}

func connectHTTP(addrs []string) (Client, error) {
	transport := &http.Transport{DialContext: dialBriefly, MaxIdleConnsPerHost: idleLimit, DisableCompression: true}
	return &httpClient{&http.Client{Transport: transport}, "http://" + addrs[0] + "/get", "http://" + addrs[0] + "/list"}, nil
}

func (c *httpClient) Get(ctx context.Context, item *workload.Item, after uint64) error {
	reply := new(workload.Reply)
	if err := c.post(ctx, c.getURL, workload.NewRequest(item.Key, after), reply); err != nil {
		return err
	}
	return item.Check(reply, after)
}

func (c *httpClient) List(ctx context.Context, check workload.ListCheck) error {
	reply := new(nomad.AllocationListReply)
	if err := c.post(ctx, c.listURL, workload.NewRequest("", 0), reply); err != nil {
		return err
	}
	return check.CheckReply(reply)
}

func (c *httpClient) post(ctx context.Context, url string, req workload.Request, reply any) error {
	body, err := json.Marshal(&req)
	if err != nil {
		return err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	r.Header.Set("Content-Type", "application/json")
	resp, err := c.Do(r)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, resp.Status)
	}
	if err := json.NewDecoder(resp.Body).Decode(reply); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, resp.Body) // or the connection is not kept
	return err
}
