package clustertest_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

type (
	GetRequest struct{ query.Options }
	GetReply   struct {
		query.Meta
		Color string
	}
	SetRequest struct {
		query.NoWait
		Color string
	}
	SetReply struct{ Index uint64 }
)

var (
	Get = rpc.Query[GetRequest, GetReply]("Color.Get")
	Set = rpc.Write[SetRequest, SetReply]("Color.Set")
)

func getColor(color string, _ *GetRequest) (*GetReply, error) {
	return &GetReply{Color: color}, nil
}

// A poll outlives its server, and hears the next write from another one.
func Example() {
	t := new(exampleT) // in a test, its *testing.T
	defer t.end()

	cluster := clustertest.New(t, clustertest.Config{Election: 10 * time.Millisecond})
	color := clustertest.NewTable(cluster, "")
	clustertest.HandleQuery(color, Get, getColor)
	index := color.Set("red")

	go func() {
		for len(cluster.Requests(Get)) == 0 {
			time.Sleep(time.Millisecond) // in a bubble, synctest.Wait()
		}
		cluster.Kill(cluster.Requests(Get)[0].Server)
		color.Set("green")
	}()

	req := GetRequest{query.Options{MinQueryIndex: index, MaxQueryTime: time.Minute}}
	reply, err := client.Call(context.Background(), cluster.Client(), Get, req)
	if err != nil {
		t.Fatalf("%v", err)
	}
	fmt.Println(reply.Color, reply.Index)
	// Output: green 3
}

func ExampleCluster_LoseReply() {
	t := new(exampleT)
	defer t.end()

	cluster := clustertest.New(t, clustertest.Config{})
	color := clustertest.NewTable(cluster, "red")
	clustertest.HandleWrite(color, Set, func(_ string, index uint64, req *SetRequest) (string, *SetReply, error) {
		return req.Color, &SetReply{Index: index}, nil
	})

	cluster.LoseReply()
	_, err := client.Call(context.Background(), cluster.Client(), Set, SetRequest{Color: "blue"})

	fmt.Println("outcome:", rpc.OutcomeOf(err))
	fmt.Println("stored:", color.Get())
	fmt.Println("requests:", len(cluster.Requests(Set)))
	// Output:
	// outcome: unknown
	// stored: blue
	// requests: 1
}

func ExampleCluster_Rebuild() {
	t := new(exampleT)
	defer t.end()

	cluster := clustertest.New(t, clustertest.Config{})
	color := clustertest.NewTable(cluster, "")
	clustertest.HandleQuery(color, Get, getColor)
	color.Set("red")
	backup := cluster.Snapshot()
	cluster.SkipTo(9000)
	color.Set("green")

	for update, err := range client.Watch(context.Background(), cluster.Client(), Get, GetRequest{}) {
		if err != nil {
			t.Fatalf("%v", err)
		}
		fmt.Println(update.Reply.Color, update.Reply.Index, update.Reset)
		if update.Reset {
			break
		}
		cluster.Rebuild(backup)
	}
	// Output:
	// green 9000 false
	// red 2 true
}

// exampleT stands in for a *testing.T.
type exampleT struct{ cleanups []func() }

func (*exampleT) Helper()                           {}
func (*exampleT) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }
func (t *exampleT) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }

func (t *exampleT) end() {
	for _, f := range slices.Backward(t.cleanups) {
		f()
	}
}
