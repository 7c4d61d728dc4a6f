package otel_test

import (
	"context"
	"log"

	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/otel"
	"github.com/punctual/punctual/server"
	"github.com/punctual/punctual/watch"
)

func Example() {
	cfg, err := nomad.ConfigFromEnv()
	if err != nil {
		log.Panic(err)
	}
	cfg.Client.Hooks = otel.Hooks(cfg.Client.Hooks)
	c, err := nomad.New(cfg)
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()

	ctx := context.Background()
	jobs := watch.Share(ctx, c.WatchJobs, nomad.ListRequest{})
	err = otel.ObserveWatch(ctx, "jobs", jobs)
	if err != nil {
		log.Panic(err)
	}
}

func ExampleInterceptor() {
	srv, err := server.New(server.Config{Interceptors: []server.Interceptor{otel.Interceptor()}})
	if err != nil {
		log.Panic(err)
	}
	defer srv.Close()
}
