package server_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"sync"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

type (
	GetRequest struct{ query.Options }
	GetReply   struct {
		query.Meta
		Motd string
	}
	SetRequest struct {
		query.NoWait
		Motd string
	}
	SetReply struct{ Index uint64 }
)

var (
	Get = rpc.Query[GetRequest, GetReply]("Motd.Get")
	Set = rpc.Write[SetRequest, SetReply]("Motd.Set")
)

func Example() {
	srv, err := server.New(server.Config{})
	if err != nil {
		log.Fatal(err)
	}
	var (
		mu    sync.Mutex
		motd  string
		index server.Index
	)
	server.Handle(srv, Get, func(ctx context.Context, req *GetRequest) (*GetReply, error) {
		return server.Block(ctx, req.Options, &index, func() (*GetReply, error) {
			mu.Lock()
			defer mu.Unlock()
			return &GetReply{Motd: motd}, nil
		})
	})
	server.Handle(srv, Set, func(_ context.Context, req *SetRequest) (*SetReply, error) {
		if req.Motd == "" {
			return nil, server.Refuse(errors.New("the message is empty"))
		}
		mu.Lock()
		defer mu.Unlock()
		motd = req.Motd
		return &SetReply{Index: index.Next()}, nil
	})

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		if err := srv.Serve(listener); err != nil {
			log.Print(err)
		}
	}()
	defer srv.Close()

	ctx := context.Background()
	c, err := client.New(client.Config{Servers: []string{listener.Addr().String()}})
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close()
	for _, message := range []string{"", "hello"} {
		_, err := client.Call(ctx, c, Set, SetRequest{Motd: message})
		fmt.Println(rpc.OutcomeOf(err))
	}
	if reply, err := client.Call(ctx, c, Get, GetRequest{query.Options{MinQueryIndex: 1}}); err == nil {
		fmt.Println(reply.Index, reply.Motd)
	}
	// Output:
	// not applied
	// applied
	// 2 hello
}
