// Poll prints the number of Nomad jobs at each change, and after five minutes with no change.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/punctual/punctual/nomad"
)

func main() {
	cfg, err := nomad.ConfigFromEnv()
	if err != nil {
		log.Fatal(err)
	}
	c, err := nomad.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	var req nomad.ListRequest
	req.MaxQueryTime = 5 * time.Minute
	for {
		reply, err := c.Jobs(context.Background(), req)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(len(reply.Jobs), "jobs at index", reply.Index)
		req.MinQueryIndex = reply.Index // the next call waits for a later index
	}
}
