package contender

import (
	"context"
	"fmt"
	"net"

	"github.com/punctual/punctual/bench/internal/workload"
)

// The names of the contenders.
const (
	Incumbent = "incumbent"
	Mixed     = "mixed" // Punctual's client, the incumbent's server
	Punctual  = "punctual"
	GRPC      = "grpc"
	HTTP      = "http"
	Echo      = "echo"
)

// Client makes calls and checks their replies. It is safe for concurrent use, and ends with its process.
type Client interface {
	// Get reads an item. Unless after is 0, it waits for that index to pass.
	Get(ctx context.Context, item *workload.Item, after uint64) error
	// List reads the list.
	List(ctx context.Context, check workload.ListCheck) error
}

// Contender is a client and the server that it calls.
type Contender struct {
	Name, Title string
	// Serve returns when the listener fails.
	Serve func(net.Listener, *workload.Store) error
	// Connect is given the servers. Only Punctual uses more than the first.
	Connect func(addrs []string) (Client, error)
}

// All is in the order of a table's columns.
var All = []Contender{
	{Incumbent, "incumbent", serveIncumbent, connectIncumbent},
	{Mixed, "Punctual, incumbent's server", serveIncumbent, connectPunctual},
	{Punctual, "Punctual, own server", servePunctual, connectPunctual},
	{GRPC, "grpc-go", serveGRPC, connectGRPC},
	{HTTP, "net/http, JSON", serveHTTP, connectHTTP},
	{Echo, "raw TCP", serveEcho, connectEcho},
}

// Named finds a contender.
func Named(name string) (Contender, error) {
	for _, c := range All {
		if c.Name == name {
			return c, nil
		}
	}
	return Contender{}, fmt.Errorf("no contender is named %q", name)
}
