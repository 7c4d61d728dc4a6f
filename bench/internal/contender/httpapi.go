package contender

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/punctual/punctual/bench/internal/workload"
	"github.com/punctual/punctual/httpapi"
)

var errNoList = errors.New("this contender has no list")

// serveAgent serves items as a Consul agent serves keys.
func serveAgent(l net.Listener, store *workload.Store, config *tls.Config) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/status/leader", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, l.Addr().String()) })
	mux.HandleFunc("GET /v1/kv/{key...}", func(w http.ResponseWriter, r *http.Request) {
		params := r.URL.Query()
		index, indexErr := strconv.ParseUint(cmp.Or(params.Get("index"), "0"), 10, 64)
		wait, waitErr := time.ParseDuration(cmp.Or(params.Get("wait"), "0"))
		req := workload.NewRequest(r.PathValue("key"), index)
		req.MaxQueryTime, req.AuthToken = wait, r.Header.Get("X-Consul-Token")
		reply, err := store.Get(r.Context(), &req)
		if err := errors.Join(indexErr, waitErr, err); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("X-Consul-Index", strconv.FormatUint(reply.Index, 10))
		w.Header().Set("X-Consul-KnownLeader", "true")
		writeJSON(w, reply)
	})
	return http.Serve(secureListener(l, config), mux)
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // the client reports a reply that is cut short
}

// polls numbers them, so that no two are identical and share a request.
var polls atomic.Int64

type agentClient struct {
	*http.Client
	url string
}

func connectBare(addrs []string, config *tls.Config) (Client, error) {
	return agentClient{plainHTTP(config), baseURL(addrs[0], config)}, nil
}

func connectHTTPAPI(addrs []string, config *tls.Config) (Client, error) {
	url := baseURL(addrs[0], config)
	transport, err := httpapi.New(httpapi.Config{Servers: []string{url}, TLS: tlsSource(config), Dial: dialBriefly})
	if err != nil {
		return nil, err
	}
	return agentClient{transport.Client(), url}, nil
}

func (c agentClient) Get(ctx context.Context, item *workload.Item, after uint64) error {
	req := workload.NewRequest(item.Key, after)
	url := c.url + "/v1/kv/" + item.Key
	if after > 0 {
		url += "?index=" + strconv.FormatUint(after, 10) + "&wait=" + req.MaxQueryTime.String() + "&poll=" + strconv.FormatInt(polls.Add(1), 10)
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	r.Header.Set("X-Consul-Token", req.AuthToken)
	reply := new(workload.Reply)
	if err := fetchJSON(c.Client, r, reply); err != nil {
		return err
	}
	return item.Check(reply, after)
}

func (agentClient) List(context.Context, workload.ListCheck) error { return errNoList }
