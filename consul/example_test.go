package consul_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

func ExampleClient_WatchHealth() {
	ctx := context.Background()
	cfg, err := consul.ConfigFromEnv()
	if err != nil {
		log.Fatal(err)
	}
	c, err := consul.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	for update, err := range c.WatchHealth(ctx, consul.ServiceRequest{ServiceName: "web"}) {
		if err != nil {
			log.Print(err) // keep using the last update
			continue
		}
		for _, instance := range update.Reply.Instances {
			fmt.Println(instance.HostPort(), instance.Passing())
		}
	}
}

func ExampleClient_PutKey() {
	ctx := context.Background()
	c, stop := fakeConsul()
	defer stop()

	for _, name := range []string{"a", "b"} {
		// With ModifyIndex 0, only if the key does not exist yet.
		err := c.PutKey(ctx, consul.KeyPutRequest{Key: "owner", Value: []byte(name), EnforceIndex: true})
		switch {
		case errors.Is(err, rpc.ErrConflict):
			fmt.Println(name, "came too late")
		case err != nil:
			fmt.Println(name, "failed; outcome:", rpc.OutcomeOf(err))
		default:
			fmt.Println(name, "is the owner")
		}
	}
	// Output:
	// a is the owner
	// b came too late
}

type ChecksRequest struct {
	query.Options
	consul.Scope
	State string
}

type ChecksReply struct {
	query.Meta
	HealthChecks []struct {
		consul.Check
		Node string // a field that consul.Check lacks
	}
}

var ChecksInState = rpc.Query[ChecksRequest, ChecksReply]("Health.ChecksInState")

// A method that the package lacks is two structs and a declaration.
func ExampleClient_RPC() {
	ctx := context.Background()
	c, stop := fakeConsul()
	defer stop()

	reply, err := client.Call(ctx, c.RPC(), ChecksInState, ChecksRequest{State: "critical"})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(len(reply.HealthChecks), "checks are critical")
	// Output: 0 checks are critical
}
