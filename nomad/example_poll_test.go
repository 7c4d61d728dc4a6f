package nomad_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
)

// This waits once for the list of jobs to pass an index.
func Example_poll() {
	if err := poll(context.Background(), 42); err != nil {
		log.Print(err)
	}
}

func poll(ctx context.Context, index uint64) error {
	c, err := nomad.New(nomad.Config{Client: client.Config{Servers: []string{"nomad.example"}}})
	if err != nil {
		return err
	}
	defer c.Close()

	req := nomad.ListRequest{Options: query.Options{MinQueryIndex: index, MaxQueryTime: 5 * time.Minute}}
	reply, err := c.Jobs(ctx, req) // returns at a change or in five minutes, even if its server fails
	if err != nil {
		return err
	}
	fmt.Println(len(reply.Jobs), "jobs at index", reply.Index)
	return nil
}
