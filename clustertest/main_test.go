package clustertest_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/yamux"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The tests serve the smallest part of Nomad's job API that real Nomad accepts.
type (
	job struct {
		ID, Name, Region, Namespace, Type string
		Priority                          int
		Datacenters                       []string
		TaskGroups                        []map[string]any
	}
	listRequest struct {
		query.Options
		Region string
	}
	listReply struct {
		query.Meta
		Jobs []struct{ ID string }
	}
	registerRequest struct {
		query.NoWait
		Region, Namespace string
		Job               job
	}
	registerReply struct{ JobModifyIndex uint64 }
)

var (
	listJobs    = rpc.Query[listRequest, listReply]("Job.List")
	registerJob = rpc.Write[registerRequest, registerReply]("Job.Register")
)

func registration(id string) registerRequest {
	task := map[string]any{"Name": "t", "Driver": "exec", "LogConfig": map[string]int{"MaxFiles": 1, "MaxFileSizeMB": 1}}
	return registerRequest{Region: "global", Namespace: "default", Job: job{
		ID: id, Name: id, Region: "global", Namespace: "default", Type: "service", Priority: 50, Datacenters: []string{"dc1"},
		TaskGroups: []map[string]any{{"Name": "g", "Count": 0, "Tasks": []any{task}}},
	}}
}

func (r listReply) ids() (ids []string) {
	for _, j := range r.Jobs {
		ids = append(ids, j.ID)
	}
	return ids
}

// jobCluster is a cluster that serves a table of job IDs.
type jobCluster struct {
	*clustertest.Cluster
	jobs *clustertest.Table[[]string]
	t    *testing.T
}

func newJobCluster(t *testing.T, cfg clustertest.Config) *jobCluster {
	c := clustertest.New(t, cfg)
	jobs := clustertest.NewTable[[]string](c, nil)
	clustertest.HandleQuery(jobs, listJobs, func(ids []string, _ *listRequest) (*listReply, error) {
		reply := &listReply{}
		for _, id := range ids {
			reply.Jobs = append(reply.Jobs, struct{ ID string }{id})
		}
		return reply, nil
	})
	clustertest.HandleWrite(jobs, registerJob, func(ids []string, index uint64, req *registerRequest) ([]string, *registerReply, error) {
		if req.Job.ID == "" {
			return nil, nil, errors.New("missing job ID")
		}
		return append(ids[:len(ids):len(ids)], req.Job.ID), &registerReply{index}, nil
	})
	return &jobCluster{c, jobs, t}
}

func inBubble(t *testing.T, cfg clustertest.Config, test func(*testing.T, *jobCluster)) {
	synctest.Test(t, func(t *testing.T) { test(t, newJobCluster(t, cfg)) })
}

func (c *jobCluster) dial(ctx context.Context, addr string) (net.Conn, error) {
	if dial := c.ClientConfig().Dial; dial != nil {
		return dial(ctx, "tcp", addr)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

func (c *jobCluster) connect(addr string) *peer {
	conn, err := c.dial(c.t.Context(), addr)
	require.NoError(c.t, err)
	return newPeer(c.t, conn, c.ClientConfig().Dialect)
}

// peer is a client with no retries, no failover and no checks, so that the tests
// see just what one server does.
type peer struct {
	conn    net.Conn
	session *yamux.Session
	dialect rpc.Dialect
	calls   sync.WaitGroup
}

func newPeer(t *testing.T, conn net.Conn, dialect rpc.Dialect) *peer {
	_, err := conn.Write([]byte{map[rpc.Dialect]byte{rpc.Nomad: 0x06, rpc.Consul: 0x04}[dialect]})
	require.NoError(t, err)
	cfg := yamux.DefaultConfig()
	cfg.EnableKeepAlive, cfg.StreamOpenTimeout, cfg.StreamCloseTimeout = false, 0, 0
	cfg.LogOutput = t.Output()
	session, err := yamux.Client(conn, cfg)
	require.NoError(t, err)
	p := &peer{conn: conn, session: session, dialect: dialect}
	t.Cleanup(func() {
		_ = session.Close()
		p.calls.Wait()
	})
	return p
}

// serverError is an error that a server answered with.
type serverError string

func (e serverError) Error() string { return string(e) }

type answer[Reply any] struct {
	reply Reply
	err   error
	took  time.Duration
}

func send[Reply any](p *peer, method string, req any) <-chan answer[Reply] {
	result, start := make(chan answer[Reply], 1), time.Now()
	p.calls.Go(func() {
		var a answer[Reply]
		a.err = p.exchange(method, req, &a.reply)
		a.took = time.Since(start)
		result <- a
	})
	return result
}

func (p *peer) exchange(method string, req, reply any) error {
	handle := &codec.MsgpackHandle{}
	handle.RawToString = true
	var header struct {
		Seq                  uint64
		ServiceMethod, Error string
	}
	header.Seq, header.ServiceMethod = 1, method

	var message, part []byte
	if p.dialect == rpc.Nomad {
		message = []byte{0x01}
	}
	for _, v := range []any{header, req} {
		if err := codec.NewEncoderBytes(&part, handle).Encode(v); err != nil {
			return err
		}
		message = append(message, part...)
	}
	stream, err := p.session.Open()
	if err != nil {
		return err
	}
	defer stream.Close()
	if _, err := stream.Write(message); err != nil {
		return err
	}
	decoder := codec.NewDecoder(stream, handle)
	if err := decoder.Decode(&header); err != nil {
		return err
	}
	if header.Error != "" {
		return serverError(header.Error)
	}
	return decoder.Decode(reply)
}

func (p *peer) poll(index uint64, wait time.Duration, stale bool) <-chan answer[listReply] {
	return send[listReply](p, "Job.List", listRequest{query.Options{MinQueryIndex: index, MaxQueryTime: wait, AllowStale: stale}, "global"})
}

func (p *peer) list(stale bool) answer[listReply] { return <-p.poll(0, 0, stale) }

func (p *peer) register(id string) <-chan answer[registerReply] {
	return send[registerReply](p, "Job.Register", registration(id))
}

func (p *peer) leader() string {
	a := <-send[string](p, "Status.Leader", query.Options{AllowStale: true})
	if a.err != nil {
		return a.err.Error()
	}
	return a.reply
}

const stale, consistent = true, false
