package rpc_test

import (
	"errors"
	"fmt"

	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

type GetRequest struct {
	query.Options
	Key string
}

type GetReply struct {
	query.Meta
	Value string
}

type PutRequest struct {
	query.NoWait
	Key, Value string
}

type PutReply struct{ Index uint64 }

func Example() {
	var (
		get = rpc.Query[GetRequest, GetReply]("KV.Get") // may block; safe to repeat
		put = rpc.Write[PutRequest, PutReply]("KV.Put") // retried only if it certainly was not applied
	)
	fmt.Println(get.Name(), put.Name())
	// Output: KV.Get KV.Put
}

func ExampleOutcomeOf() {
	refused := &rpc.Error{
		Method: "KV.Put", Server: "10.0.0.1:4647", Attempts: 3, Outcome: rpc.NotApplied,
		Cause: &rpc.ServerError{Message: "No cluster leader", Class: rpc.ErrNoLeader},
	}
	err := fmt.Errorf("saving: %w", refused)

	fmt.Println(err)
	fmt.Println(errors.Is(err, rpc.ErrNoLeader), rpc.OutcomeOf(err))
	fmt.Println(rpc.OutcomeOf(nil))
	fmt.Println(rpc.OutcomeOf(errors.New("any other error")))
	// Output:
	// saving: rpc KV.Put to 10.0.0.1:4647 (3 attempts): No cluster leader
	// true not applied
	// applied
	// unknown
}
