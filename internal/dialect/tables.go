package dialect

import (
	"slices"
	"time"

	"github.com/punctual/punctual/rpc"
)

// A row gives the meaning of every error text that begins with the whole words of start.
// The first row that matches counts.
type row struct {
	start string
	class error
	traits
}

type traits uint8

const (
	refusal   traits = 1 << iota // nothing was committed
	forwarded                    // the row applies only after a forwarding prefix
	direct                       // the row applies only with no prefix
	noRegion                     // the request's region is empty or unknown
)

var nomad = Spec{
	Name: "Nomad", Port: "4647", HTTPPort: "4646",
	TLSByte: 0x04, ModeByte: 0x06, TypedStreams: true,
	RegionField: "Region", RegionsMethod: "Region.List",
	RereadAfterWait: []string{"Job.Allocations", "Eval.Allocations", "Job.LatestDeployment", "Job.GetJobVersions"},

	forwardPrefixes: []string{"rpc error: "},
	texts: slices.Concat(shared, []row{
		{"failed to reset heartbeat since server is not leader", rpc.ErrNoLeader, 0}, // it follows the commit
		{"variable error: encrypt: keyring has not been initialized yet", rpc.ErrUnavailable, refusal},
		{"failed to open a streaming connection", rpc.ErrUnavailable, 0},
		{"event dropped from buffer", rpc.ErrUnavailable, 0},
		{"ACL token not found", rpc.ErrPermissionDenied, refusal},
		{"acl token lookup failed", rpc.ErrPermissionDenied, refusal},
		{"ACL token expired", rpc.ErrPermissionDenied, refusal},
		{"ACL token is invalid", rpc.ErrPermissionDenied, refusal},
		{"Unknown rpc method", rpc.ErrUnknownMethod, refusal},
		{"subscription closed by server", rpc.ErrUnavailable, 0},
		{"missing region for target RPC", nil, refusal | noRegion},
		{"No path to region", nil, refusal | noRegion},
		{"msgpack decode error", nil, refusal | direct},
		{"Enforcing job modify index", rpc.ErrConflict, refusal},
		// The ACL methods read back what they have committed, and give these two if that fails.
		{"RPC Error:: 400,token lookup failed", rpc.ErrInvalid, 0},
		{"RPC Error:: 400,ACL role lookup failed", rpc.ErrInvalid, 0},
		{"RPC Error:: 400,", rpc.ErrInvalid, refusal},
		{"RPC Error:: 404,", rpc.ErrNotFound, refusal},
	}),
}

var consul = Spec{
	Name: "Consul", Port: "8300", HTTPPort: "8500",
	TLSByte: 0x03, ModeByte: 0x04,
	RegionField: "Datacenter", RegionsMethod: "Catalog.ListDatacenters",
	IdleStreamLimit: 2 * time.Second, // from 2.0.4 the server closes one after 5 s

	forwardPrefixes: []string{"rpc error making call: ", "rpc error getting client: "},
	texts: slices.Concat(shared, []row{
		{"Raft leader not found in server lookup mapping", rpc.ErrNoLeader, refusal},
		{"No known Consul servers", rpc.ErrUnavailable, refusal},
		{"Remote DC has no server currently reachable", rpc.ErrUnavailable, refusal},
		{"please resubmit call for rechunking", rpc.ErrUnavailable, refusal},
		{"RPC rate limit exceeded", rpc.ErrRateLimited, refusal},
		{"rate limit exceeded, try again later or against a different server", rpc.ErrRateLimited, refusal},
		{"rate limit exceeded", rpc.ErrRateLimited, refusal},
		{"ACL not found", rpc.ErrPermissionDenied, refusal},
		{"No path to datacenter", nil, refusal | noRegion},
		{"codec.decoder:", nil, refusal | direct},
	}),
}

var shared = []row{
	{"No cluster leader", rpc.ErrNoLeader, refusal},
	{"Not ready to serve consistent reads", rpc.ErrNoLeader, refusal},
	{"leadership lost while committing log", rpc.ErrNoLeader, 0}, // often applied
	// These two are not refusals: a method that commits twice can get them at its second commit.
	{"node is not the leader", rpc.ErrNoLeader, 0},
	{"leadership transfer in progress", rpc.ErrNoLeader, 0},

	{"raft is already shutdown", rpc.ErrUnavailable, 0},
	{"timed out enqueuing operation", rpc.ErrUnavailable, 0},
	{"snapshot restored while committing log", rpc.ErrUnavailable, 0},
	{"failed to get conn", rpc.ErrUnavailable, refusal},
	{"failed to start stream", rpc.ErrUnavailable, refusal},
	{"EOF", rpc.ErrUnavailable, 0},

	// A forwarding server passes on whatever its own connection to the leader said.
	{"unexpected EOF", rpc.ErrUnavailable, forwarded},
	{"session shutdown", rpc.ErrUnavailable, forwarded},
	{"stream closed", rpc.ErrUnavailable, forwarded},
	{"connection reset", rpc.ErrUnavailable, forwarded},
	{"connection write timeout", rpc.ErrUnavailable, forwarded},
	{"keepalive timeout", rpc.ErrUnavailable, forwarded},
	{"i/o deadline reached", rpc.ErrUnavailable, forwarded},
	{"remote end is not accepting connections", rpc.ErrUnavailable, forwarded},
	{"streams exhausted", rpc.ErrUnavailable, forwarded},
	{"connection is shut down", rpc.ErrUnavailable, forwarded},
	{"write tcp", rpc.ErrUnavailable, forwarded},
	{"read tcp", rpc.ErrUnavailable, forwarded},
	{"dial tcp", rpc.ErrUnavailable, forwarded},
	{"tls: ", rpc.ErrUnavailable, forwarded},
	{"remote error: tls: ", rpc.ErrUnavailable, forwarded},
	{"local error: tls: ", rpc.ErrUnavailable, forwarded},
	{"msgpack decode error", rpc.ErrUnavailable, forwarded},
	{"msgpack encode error", rpc.ErrUnavailable, forwarded},
	{"codec.decoder:", rpc.ErrUnavailable, forwarded},
	{"codec.encoder:", rpc.ErrUnavailable, forwarded},

	{"Permission denied", rpc.ErrPermissionDenied, refusal},
	{"rpc: can't find method", rpc.ErrUnknownMethod, refusal},
	{"rpc: can't find service", rpc.ErrUnknownMethod, refusal},
	{"rpc: service/method request ill-formed", rpc.ErrUnknownMethod, refusal},
}

// Package server puts these marks before its errors, in either dialect: first refusedMark if
// nothing was committed, then the mark of the error's class if it has one.
const (
	refusedMark = "[refused] "
	plainMark   = "[error] " // keeps a handler's text from being read as a mark, or as a row
)

var marks = []row{
	{"[no leader] ", rpc.ErrNoLeader, 0},
	{"[rate limited] ", rpc.ErrRateLimited, 0},
	{"[unavailable] ", rpc.ErrUnavailable, 0},
	{"[permission denied] ", rpc.ErrPermissionDenied, 0},
	{"[unknown method] ", rpc.ErrUnknownMethod, 0},
	{"[conflict] ", rpc.ErrConflict, 0},
	{"[too large] ", rpc.ErrTooLarge, 0},
	{"[malformed] ", rpc.ErrMalformed, 0},
	{"[invalid] ", rpc.ErrInvalid, 0},
	{"[not found] ", rpc.ErrNotFound, 0},
}
