package contender

import (
	"context"
	"crypto/tls"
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

	Retrying = "retry" // the incumbent in a retry loop
	Stream   = "stream"
	Topics   = "topics"
	Bare     = "bare"
	HTTPAPI  = "httpapi"
	Official = "official"
	Nomad    = "nomad"

	VTProto    = "vtproto"
	NoGzip     = "nogzip"
	Reuse      = "reuse"
	NomadReuse = "nomad-reuse"
	Release    = "release" // Topics, in a worker that is built with the last release
)

// Client makes calls and checks their replies. It is safe for concurrent use, and ends with its process.
type Client interface {
	// Get reads an item. Unless after is 0, it waits for that index to pass.
	Get(ctx context.Context, item *workload.Item, after uint64) error
	// List reads the list.
	List(ctx context.Context, check workload.ListCheck) error
}

// Watcher is a Client that can also watch the list.
type Watcher interface {
	// Watch reports each state until it fails.
	Watch(ctx context.Context, seen func(index uint64, sum func() workload.Sum)) error
}

// Contender is a client and the server that it calls.
type Contender struct {
	Name, Title string
	// Serve returns when the listener fails. It is nil if the server is a real Nomad. The TLS settings are nil for plain TCP.
	Serve func(net.Listener, *workload.Store, *tls.Config) error
	// Connect is given the servers. Only a client that retries uses more than the first.
	Connect func(addrs []string, config *tls.Config) (Client, error)
}

// IsBaseline reports whether a table's ratios are to this contender.
func IsBaseline(name string) bool {
	return name == Incumbent || name == Stream || name == Bare || name == Official || name == Release
}

// All is in the order of a table's columns, and so has the baselines first.
var All = []Contender{
	{Incumbent, "incumbent", serveIncumbent, connectIncumbent},
	{Retrying, "incumbent, in a retry loop", serveIncumbent, connectRetrying},
	{Stream, "grpc-go, a stream", serveGRPC, connectStream},
	{Bare, "net/http", serveAgent, connectBare},
	{Official, "nomad/api", nil, connectOfficial},
	{NoGzip, "nomad/api, no gzip", nil, connectNoGzip},
	{Release, "the release, topics", serveTopics, connectPunctual},
	{Mixed, "Punctual, incumbent's server", serveIncumbent, connectPunctual},
	{Punctual, "Punctual, own server", servePunctual, connectPunctual},
	{Topics, "Punctual, topics", serveTopics, connectPunctual},
	{Reuse, "Punctual, topics and ReuseRows", serveTopics, connectReusing},
	{HTTPAPI, "httpapi", serveAgent, connectHTTPAPI},
	{Nomad, "package nomad", nil, connectNomad},
	{NomadReuse, "package nomad, ReuseRows", nil, connectNomadReusing},
	{GRPC, "grpc-go", serveGRPC, connectGRPC},
	{VTProto, "grpc-go, vtprotobuf", serveVTProto, connectVTProto},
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
