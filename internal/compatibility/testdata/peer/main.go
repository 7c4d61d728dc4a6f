// This program is a server, or with -call a client that prints what each of its calls gives.
// It is compiled against every release, so it may use only the API of the first.
package main

import (
	"flag"
	"log"
	"time"

	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

const maxRequestBytes = 4 << 20

type (
	getRequest struct{ query.Options }
	getReply   struct {
		query.Meta
		Value string
	}
	setRequest struct {
		query.NoWait
		Value string
	}
	// failRequest asks for an error: the class whose text is Error, or else an application's own.
	failRequest struct {
		query.NoWait
		Error  string
		Refuse bool
	}
	identityRequest struct {
		query.NoWait
		Token, Region string
	}
	countRequest struct {
		query.NoWait
		After int
	}
)

func (r *identityRequest) SetIdentity(id query.Identity) { r.Token, r.Region = id.Token, id.Region }

var (
	get        = rpc.Query[getRequest, getReply]("Peer.Get")
	set        = rpc.Write[setRequest, uint64]("Peer.Set")
	parked     = rpc.Read[query.NoWait, int64]("Peer.Parked")
	identify   = rpc.Read[identityRequest, string]("Peer.Identify")
	fail       = rpc.Write[failRequest, bool]("Peer.Fail")
	panics     = rpc.Write[query.NoWait, bool]("Peer.Panic")
	flakyWrite = rpc.Write[query.NoWait, int64]("Peer.FlakyWrite")
	flakyRead  = rpc.Read[query.NoWait, int64]("Peer.FlakyRead")
	audited    = rpc.Write[query.NoWait, int64]("Peer.Audited")
	breaks     = rpc.Stream[countRequest, int]("Peer.Breaks")
	count      = rpc.Stream[countRequest, int]("Peer.Count")
	forbidden  = rpc.Stream[countRequest, int]("Peer.Forbidden")
)

var classes = []error{
	rpc.ErrUnavailable, rpc.ErrNoLeader, rpc.ErrRateLimited, rpc.ErrPermissionDenied,
	rpc.ErrUnknownMethod, rpc.ErrConflict, rpc.ErrTooLarge, rpc.ErrMalformed,
}

func main() {
	var files credentials.TLS
	addr := flag.String("call", "", "the address of the server to call")
	consul := flag.Bool("consul", false, "use the Consul dialect")
	flag.StringVar(&files.CAFile, "ca", "", "use TLS, with this authority")
	flag.StringVar(&files.CertFile, "cert", "", "the certificate")
	flag.StringVar(&files.KeyFile, "key", "", "its key")
	flag.Parse()
	dialect := rpc.Nomad
	if *consul {
		dialect = rpc.Consul
	}

	time.AfterFunc(time.Minute, func() { log.Fatal("still running after a minute") })
	if *addr == "" {
		serve(dialect, files)
	} else {
		call(*addr, dialect, files)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
