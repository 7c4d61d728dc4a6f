package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/retry"
	"github.com/punctual/punctual/rpc"
)

func call(addr string, dialect rpc.Dialect, files credentials.TLS) {
	config := client.Config{
		Servers: []string{addr}, Dialect: dialect,
		KeepAlive: 30 * time.Second, // a busy machine must not add attempts
		Backoff:   retry.Backoff{Min: time.Millisecond, Max: 10 * time.Millisecond},
		Identity: func(context.Context) (query.Identity, error) {
			return query.Identity{Token: "t0ken", Region: "north"}, nil
		},
	}
	if files.CAFile != "" {
		config.TLS = must(files.Client())
	}
	ctx, c := context.Background(), must(client.New(config))
	defer c.Close()
	callValue(ctx, c)
	callErrors(ctx, c)
	if dialect == rpc.Nomad {
		callStreams(ctx, c)
	}
	callCorrected(ctx, c, dialect)
}

func callValue(ctx context.Context, c *client.Client) {
	after := func(index uint64, wait time.Duration) getRequest {
		return getRequest{query.Options{MinQueryIndex: index, MaxQueryTime: wait}}
	}
	write := func(value string) uint64 { return *must(client.Call(ctx, c, set, setRequest{Value: value})) }
	untilParked := func(polls int64) {
		for *must(client.Call(ctx, c, parked, query.NoWait{})) != polls {
			time.Sleep(time.Millisecond)
		}
	}
	show := func(what string, reply *getReply) {
		fmt.Printf("%s: value %q, index %d\n", what, reply.Value, reply.Index)
	}

	show("read", must(client.Call(ctx, c, get, getRequest{})))
	fmt.Println("identity:", *must(client.Call(ctx, c, identify, identityRequest{})))
	fmt.Println("write: index", write("one"))
	show("poll of an old index", must(client.Call(ctx, c, get, after(1, time.Hour))))

	const wait = 100 * time.Millisecond
	start := time.Now()
	unchanged := must(client.Call(ctx, c, get, after(2, wait)))
	fmt.Printf("poll with no change: index %d, early %t\n", unchanged.Index, time.Since(start) < wait)

	woken := make(chan *getReply)
	poll := func(index uint64) { woken <- must(client.Call(ctx, c, get, after(index, time.Hour))) }
	go poll(2)
	untilParked(1)
	write("two")
	show("poll woken by a write", <-woken)

	var updates []string
	for update, err := range client.Watch(ctx, c, get, getRequest{}) {
		reply := must(update, err).Reply
		if updates = append(updates, fmt.Sprintf("%q at %d", reply.Value, reply.Index)); len(updates) == 2 {
			break
		}
		write("three")
	}
	fmt.Println("watch:", strings.Join(updates, ", "))

	cancellable, cancel := context.WithCancel(ctx)
	go client.Call(cancellable, c, get, after(4, time.Hour))
	untilParked(1)
	cancel()
	untilParked(0)
	fmt.Println("cancelled poll: the server released it")

	const polls = 100
	for range polls {
		go poll(4)
	}
	untilParked(polls)
	write("four")
	current := 0
	for range polls {
		if (<-woken).Value == "four" {
			current++
		}
	}
	fmt.Println(polls, "polls woken by one write:", current)

	large := strings.Repeat("abc", 1<<20) // several of yamux's windows
	write(large)
	if must(client.Call(ctx, c, get, getRequest{})).Value == large {
		fmt.Println("large write and read:", len(large), "bytes")
	}
}

func callErrors(ctx context.Context, c *client.Client) {
	fmt.Println("write refused twice: applied on attempt", *must(client.Call(ctx, c, flakyWrite, query.NoWait{})))
	fmt.Println("read that fails twice: answered on attempt", *must(client.Call(ctx, c, flakyRead, query.NoWait{})))

	for _, text := range []string{
		"no leader", "rate limited", "unavailable", "permission denied", "unknown method", "check-and-set conflict",
		"message too large", "malformed message", "out of stock", "[refused] only a quote",
	} {
		fmt.Printf("write that fails with %q: %s\n", text, describe(client.Call(ctx, c, fail, failRequest{Error: text})))
	}
	for _, text := range []string{"permission denied", "check-and-set conflict", "out of stock"} {
		fmt.Printf("write refused with %q: %s\n", text, describe(client.Call(ctx, c, fail, failRequest{Error: text, Refuse: true})))
	}
	_, err := client.Call(ctx, c, fail, failRequest{Error: "out of stock"})
	if fromServer, ok := errors.AsType[*rpc.ServerError](err); ok {
		fmt.Printf("text of an application's error: %q\n", fromServer.Message)
	}

	type numberRequest struct {
		query.NoWait
		Value int
	}
	missing, setNumber := rpc.Write[query.NoWait, bool]("Peer.Missing"), rpc.Write[numberRequest, uint64](set.Name())
	fmt.Println("handler that panics:", describe(client.Call(ctx, c, panics, query.NoWait{})))
	fmt.Println("unknown method:", describe(client.Call(ctx, c, missing, query.NoWait{})))
	fmt.Println("request over the limit:", describe(client.Call(ctx, c, set, setRequest{Value: strings.Repeat("x", maxRequestBytes)})))
	fmt.Println("request of the wrong type:", describe(client.Call(ctx, c, setNumber, numberRequest{Value: 7})))
}

func callStreams(ctx context.Context, c *client.Client) {
	last := 0
	resume := client.Subscription[countRequest, int]{Request: func() countRequest { return countRequest{After: last} }}
	fmt.Print("stream that ends after 3 frames:")
	for message, err := range client.Subscribe(ctx, c, count, resume) {
		last = *must(message, err).Frame
		fmt.Print(" ", last)
		if message.First {
			fmt.Print(" (first)")
		}
		if last == 5 {
			break
		}
	}
	fmt.Println()

	for message, err := range client.Subscribe(ctx, c, forbidden, resume) {
		fmt.Println("refused stream:", describe(message, err))
		break
	}
}

// callCorrected makes the calls that the first release got wrong.
func callCorrected(ctx context.Context, c *client.Client, dialect rpc.Dialect) {
	result := describe(client.Call(ctx, c, audited, query.NoWait{}))
	applied := *must(client.Call(ctx, c, audited, query.NoWait{})) - 1 // less this call
	fmt.Printf("write whose error starts like a refusal: %s; applied %d\n", result, applied)
	if dialect != rpc.Nomad {
		return
	}

	last := 0
	resume := client.Subscription[countRequest, int]{Request: func() countRequest { return countRequest{After: last} }}
	fmt.Print("stream that fails after a frame:")
	for message, err := range client.Subscribe(ctx, c, breaks, resume) {
		if err != nil {
			fmt.Print(" then an error, conflict ", errors.Is(err, rpc.ErrConflict))
			break
		}
		last = *message.Frame
		if fmt.Print(" ", last); last == 3 {
			break
		}
	}
	fmt.Println()
}

// describe gives a failed call's outcome, the classes that its error matches, and its number of attempts.
func describe[Reply any](_ Reply, err error) string {
	failed, ok := errors.AsType[*rpc.Error](err)
	if !ok {
		return fmt.Sprint("not an *rpc.Error: ", err)
	}
	matched := slices.DeleteFunc(slices.Clone(classes), func(class error) bool { return !errors.Is(err, class) })
	return fmt.Sprintf("%v, %v, attempts %d", failed.Outcome, matched, failed.Attempts)
}
