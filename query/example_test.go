package query_test

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/punctual/punctual/query"
)

func ExampleOptions() {
	type ListRequest struct {
		query.Options
		Prefix string
	}
	var req ListRequest
	fmt.Println("without an index:", req.TimeToBlock())

	req.MinQueryIndex = 42
	fmt.Println("with an index:", req.TimeToBlock())

	req.SetTimeToBlock(time.Minute)
	fmt.Println("with a wait:", req.TimeToBlock())

	req.SetTimeToBlock(0)
	fmt.Println("with none:", req.TimeToBlock(), "and index", req.MinQueryIndex)
	// Output:
	// without an index: 0s
	// with an index: 5m0s
	// with a wait: 1m0s
	// with none: 0s and index 0
}

func ExampleNoWait() {
	type PutRequest struct {
		query.NoWait
		Key, Value string
	}
	var req query.Request = &PutRequest{}
	req.SetTimeToBlock(time.Minute)
	fmt.Println(req.TimeToBlock())
	// Output: 0s
}

func ExampleIdentity() {
	id := query.Identity{Token: "s3cret", Region: "global"}
	fmt.Printf("%+v %#v %v\n", id, &id, slog.AnyValue(id).Resolve())
	// Output: {Token:[redacted] Region:global} {Token:[redacted] Region:global} {Token:[redacted] Region:global}
}
