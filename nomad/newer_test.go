package nomad_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// The fakes in this file behave as versions of Nomad that the tests cannot run.

func TestANodesCPUCountsOnNomad17(t *testing.T) {
	type registration struct {
		query.NoWait
		Node struct {
			Name          string
			NodeResources struct {
				Memory nomad.NodeMemory
				CPU    struct {
					Shares     int64    `codec:"CpuShares"`
					Cores      uint16   `codec:"TotalCpuCores"`
					Reservable []uint16 `codec:"ReservableCpuCores"`
				} `codec:"Cpu"`
			}
		}
	}
	synctest.Test(t, func(t *testing.T) {
		cluster := clustertest.New(t, clustertest.Config{Servers: 1})
		usable := clustertest.NewTable(cluster, map[string][2]int64{})
		clustertest.HandleWrite(usable, rpc.Write[registration, nomad.NodeUpdateReply](nomad.NodeRegister.Name()),
			func(_ map[string][2]int64, _ uint64, req *registration) (map[string][2]int64, *nomad.NodeUpdateReply, error) {
				var mhz int64
				if cpu := req.Node.NodeResources.CPU; cpu.Cores > 0 && len(cpu.Reservable) > 0 {
					mhz = cpu.Shares / int64(len(cpu.Reservable)) * int64(cpu.Cores)
				}
				return map[string][2]int64{req.Node.Name: {mhz, req.Node.NodeResources.Memory.MemoryMB}}, &nomad.NodeUpdateReply{}, nil
			})
		c := connect(t, nomad.Config{Client: cluster.ClientConfig()})
		node := nomad.Node{Name: "n", Attributes: map[string]string{"driver.exec": "1"}}

		_, err := c.RegisterNode(t.Context(), nomad.NodeRegisterRequest{Node: node})
		assert.ErrorContains(t, err, "no CPU")
		assert.Empty(t, usable.Get())

		node.NodeResources = nomad.NodeResources{CPU: nomad.NodeCPU{Shares: 7001}, Memory: nomad.NodeMemory{MemoryMB: 64}}
		_, err = nomad.Call(t.Context(), c, nomad.NodeRegister, nomad.NodeRegisterRequest{Node: node})
		require.NoError(t, err)
		assert.Equal(t, map[string][2]int64{"n": {7001, 64}}, usable.Get())

		cluster.LoseReply()
		repeatable := rpc.Idempotent[nomad.NodeRegisterRequest, nomad.NodeUpdateReply](nomad.NodeRegister.Name())
		assert.NoError(t, errorOf(nomad.Call(t.Context(), c, repeatable, nomad.NodeRegisterRequest{Node: node})), "the declaration's kind holds")
	})
}

func TestANodesCallsSendNoACLTokenToNomad111(t *testing.T) {
	const secret, jwt = "node-secret", "a.b.c"
	for name, test := range map[string]struct {
		client, request     credentials.Secret
		register, heartbeat string
	}{
		"an ACL token":              {client: "acl"},
		"the node's secret":         {client: secret, heartbeat: secret},
		"a JWT":                     {client: jwt, register: jwt, heartbeat: jwt},
		"the request's own":         {client: "acl", request: jwt, register: jwt, heartbeat: jwt},
		"none, by the request":      {client: jwt, request: nomad.NoToken},
		"a wrong one, by a request": {request: "acl", register: "denied", heartbeat: "denied"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := clustertest.New(t, clustertest.Config{Servers: 1})
				admit := func(token credentials.Secret, known bool) (*nomad.NodeUpdateReply, error) {
					if token != "" && token != jwt && (token != secret || !known) {
						return nil, errors.New("Permission denied")
					}
					return &nomad.NodeUpdateReply{LeaderRPCAddr: string(token)}, nil
				}
				clustertest.Handle(cluster, nomad.NodeRegister, func(_ context.Context, req *nomad.NodeRegisterRequest) (*nomad.NodeUpdateReply, error) {
					return admit(req.AuthToken, false)
				})
				clustertest.Handle(cluster, nomad.NodeUpdateStatus, func(_ context.Context, req *nomad.NodeStatusRequest) (*nomad.NodeUpdateReply, error) {
					return admit(req.AuthToken, true)
				})
				c := connect(t, nomad.Config{Client: cluster.ClientConfig(), Token: credentials.Token(string(test.client))})
				accepted := func(reply *nomad.NodeUpdateReply, err error) string {
					if err != nil {
						require.ErrorIs(t, err, rpc.ErrPermissionDenied)
						return "denied"
					}
					return reply.LeaderRPCAddr
				}

				scope := nomad.Scope{AuthToken: test.request}
				assert.Equal(t, test.register, accepted(c.RegisterNode(t.Context(), nomad.NodeRegisterRequest{Scope: scope})))
				assert.Equal(t, test.heartbeat, accepted(c.UpdateNodeStatus(t.Context(), nomad.NodeStatusRequest{Scope: scope})))
			})
		})
	}
}

func TestTheIndexOfAnUnchangedJobOnNomad1112(t *testing.T) {
	for name, test := range map[string]struct {
		answer       nomad.JobWriteReply
		stored, want uint64
		reads        int
	}{
		"unchanged":                     {nomad.JobWriteReply{Index: 30, JobModifyIndex: 20, EvalID: "e"}, 10, 10, 1},
		"unchanged, with no evaluation": {nomad.JobWriteReply{JobModifyIndex: 20}, 10, 10, 1},
		"changed by another since":      {nomad.JobWriteReply{Index: 30, JobModifyIndex: 20, EvalID: "e"}, 31, 20, 1},
		"changed":                       {nomad.JobWriteReply{Index: 30, JobModifyIndex: 30, EvalID: "e"}, 30, 30, 0},
		"the read is denied":            {nomad.JobWriteReply{JobModifyIndex: 20}, 0, 20, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := clustertest.New(t, clustertest.Config{Servers: 1})
				clustertest.Handle(cluster, nomad.JobRegister, func(context.Context, *nomad.JobRegisterRequest) (*nomad.JobWriteReply, error) {
					return &test.answer, nil
				})
				clustertest.HandleQuery(clustertest.NewTable(cluster, test.stored), nomad.JobGet, func(index uint64, req *nomad.JobRequest) (*nomad.JobReply, error) {
					if index == 0 || req.Namespace != "apps" || req.Region != "eu" || req.JobID != "web" {
						return nil, errors.New("Permission denied")
					}
					return &nomad.JobReply{Job: &nomad.Job{JobModifyIndex: index}}, nil
				})
				c := connect(t, nomad.Config{Client: cluster.ClientConfig()})

				reply, err := c.RegisterJob(t.Context(), nomad.JobRegisterRequest{Job: nomad.Job{ID: "web", Namespace: "apps", Region: "eu"}})

				require.NoError(t, err)
				assert.Equal(t, test.want, reply.JobModifyIndex)
				assert.Len(t, cluster.Requests(nomad.JobGet), test.reads)
			})
		})
	}
}
