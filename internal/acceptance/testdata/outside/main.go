// This program is built as a module of its own. It serves a query and polls it.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

type request struct{ query.Options }

type reply struct{ query.Meta }

var get = rpc.Query[request, reply]("Outside.Get")

func main() {
	var index server.Index
	srv := must(server.New(server.Config{}))
	defer srv.Close()
	server.Handle(srv, get, func(ctx context.Context, req *request) (*reply, error) {
		return server.Block(ctx, req.Options, &index, func() (*reply, error) { return &reply{}, nil })
	})
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go srv.Serve(listener)

	c := must(client.New(client.Config{Servers: []string{listener.Addr().String()}}))
	defer c.Close()
	poll := func(wait time.Duration) uint64 {
		req := request{query.Options{MinQueryIndex: 1, MaxQueryTime: wait}}
		return must(client.Call(context.Background(), c, get, req)).Index
	}

	fmt.Println("at the deadline: index", poll(100*time.Millisecond))
	time.AfterFunc(100*time.Millisecond, func() { index.Next() })
	fmt.Println("after a write: index", poll(time.Minute))
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
