package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"sync"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

type (
	GetRequest struct{ query.Options }
	GetReply   struct {
		query.Meta
		Value string
	}
	// SwapRequest applies only if the value's index is still IfIndex.
	SwapRequest struct {
		query.NoWait
		Value   string
		IfIndex uint64
	}
)

var (
	Get  = rpc.Query[GetRequest, GetReply]("Value.Get")
	Swap = rpc.Write[SwapRequest, struct{}]("Value.Swap")
)

func ExampleCall() {
	ctx := context.Background()
	c, stop := connect()
	defer stop()

	req := GetRequest{query.Options{MinQueryIndex: 1, MaxQueryTime: 100 * time.Millisecond}}
	start := time.Now()
	reply, err := client.Call(ctx, c, Get, req)
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println("changed:", reply.Index > req.MinQueryIndex)
	fmt.Println("early:", time.Since(start) < req.MaxQueryTime)
	// Output:
	// changed: false
	// early: false
}

func ExampleWatch() {
	ctx := context.Background()
	c, stop := connect()
	defer stop()

	for update, err := range client.Watch(ctx, c, Get, GetRequest{}) {
		if err != nil {
			log.Print(err) // keep using the last update; the watch goes on
			continue
		}
		fmt.Printf("%d %q\n", update.Reply.Index, update.Reply.Value)
		if update.Reply.Value != "" {
			break
		}
		if _, err := client.Call(ctx, c, Swap, SwapRequest{Value: "hello", IfIndex: update.Reply.Index}); err != nil {
			log.Print(err)
		}
	}
	// Output:
	// 1 ""
	// 2 "hello"
}

// A check-and-set can be declared Idempotent. The client then sends it again after any
// failure, since at most one of its copies applies.
func ExampleCall_checkAndSet() {
	ctx := context.Background()
	c, stop := connect()
	defer stop()

	swap := rpc.Idempotent[SwapRequest, struct{}]("Value.Swap")
	req := SwapRequest{Value: "owner 7f3a", IfIndex: 1}
	_, err := client.Call(ctx, c, swap, req)
	if errors.Is(err, rpc.ErrConflict) && rpc.OutcomeOf(err) == rpc.Unknown {
		// The index has moved, so no copy can apply any more. Did an earlier copy move it?
		if now, readErr := client.Call(ctx, c, Get, GetRequest{}); readErr == nil && now.Value == req.Value {
			err = nil
		}
	}
	fmt.Println("written:", err == nil)
	// Output: written: true
}

func ExampleHooks() {
	c, stop := connect(func(config *client.Config) {
		config.Hooks.Call = func(e client.CallEvent) { fmt.Println(e.Method, e.Attempts, e.Err) }
	})
	defer stop()

	if _, err := client.Call(context.Background(), c, Get, GetRequest{}); err != nil {
		log.Print(err)
	}
	// Output: Value.Get 1 <nil>
}

// connect serves Get and Swap on loopback, and returns a client of that server.
func connect(adjust ...func(*client.Config)) (c *client.Client, stop func()) {
	srv := must(server.New(server.Config{}))
	var (
		mu    sync.Mutex
		value string
		index server.Index
	)
	server.Handle(srv, Get, func(ctx context.Context, req *GetRequest) (*GetReply, error) {
		return server.Block(ctx, req.Options, &index, func() (*GetReply, error) {
			mu.Lock()
			defer mu.Unlock()
			return &GetReply{query.Meta{Index: index.Load()}, value}, nil
		})
	})
	server.Handle(srv, Swap, func(_ context.Context, req *SwapRequest) (*struct{}, error) {
		mu.Lock()
		defer mu.Unlock()
		if req.IfIndex != index.Load() {
			return nil, server.Refuse(rpc.ErrConflict)
		}
		value = req.Value
		index.Next()
		return nil, nil
	})
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go srv.Serve(listener) //nolint:errcheck // it ends with srv.Close

	config := client.Config{Servers: []string{listener.Addr().String()}}
	for _, apply := range adjust {
		apply(&config)
	}
	c = must(client.New(config))
	return c, func() { c.Close(); srv.Close() }
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
