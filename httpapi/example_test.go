package httpapi_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/watch"
)

// A source follows any call that takes an index and returns one. This one calls a stand-in for Consul with package http.
// With an official client, set its HttpClient to transport.Client(), and pass index as the call's WaitIndex.
func ExampleSource() {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("index") == "7" {
			<-r.Context().Done()
		}
		w.Header().Set("X-Consul-Index", "7")
		fmt.Fprint(w, "blue")
	}))
	defer agent.Close()
	transport, err := httpapi.New(httpapi.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer transport.Close()

	keys := httpapi.Source(func(ctx context.Context, key string, index uint64) (string, uint64, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s/v1/kv/%s?raw&index=%d", agent.URL, key, index), nil)
		if err != nil {
			return "", 0, err
		}
		reply, err := transport.Client().Do(req)
		if err != nil {
			return "", 0, err
		}
		defer reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			return "", 0, fmt.Errorf("the agent says %s", reply.Status)
		}
		value, err := io.ReadAll(reply.Body)
		if err == nil {
			index, err = strconv.ParseUint(reply.Header.Get("X-Consul-Index"), 10, 64)
		}
		return string(value), index, err
	})

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	colour, err := watch.Share(ctx, keys, "colour").Get(ctx)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(*colour)
	// Output: blue
}
