package contender

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/nomad"
)

func serveHTTP(l net.Listener, store *workload.Store, config *tls.Config) error {
	mux := http.NewServeMux()
	mux.Handle("POST /get", jsonHandler(store.Get))
	mux.Handle("POST /list", jsonHandler(func(context.Context, *workload.Request) (*nomad.AllocationListReply, error) {
		return store.List, nil
	}))
	return http.Serve(secureListener(l, config), mux)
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
		writeJSON(w, reply)
	}
}

type httpClient struct {
	*http.Client
	getURL, listURL string
}

func connectHTTP(addrs []string, config *tls.Config) (Client, error) {
	url := baseURL(addrs[0], config)
	return &httpClient{plainHTTP(config), url + "/get", url + "/list"}, nil
}

func plainHTTP(config *tls.Config) *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: dialBriefly, TLSClientConfig: config, MaxIdleConnsPerHost: idleLimit, DisableCompression: true}}
}

func baseURL(addr string, config *tls.Config) string {
	if config == nil {
		return "http://" + addr
	}
	return "https://" + addr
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
	return fetchJSON(c.Client, r, reply)
}

func fetchJSON(c *http.Client, r *http.Request, reply any) error {
	resp, err := c.Do(r)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", r.URL, resp.Status)
	}
	if err := json.NewDecoder(resp.Body).Decode(reply); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, resp.Body) // or the connection is not kept
	return err
}
