package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/examples/internal/script"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

const demoStep = time.Second

// app is one made-up application. It shows as a job, a service, a variable and a key.
type app struct {
	name      string
	instances int
	index     uint64
}

// demo is a cluster in this process that answers the methods that watch calls.
type demo struct {
	*clustertest.Cluster
	apps *clustertest.Table[map[string]app]
}

// demonstrate watches a demonstration cluster while its applications change and
// its leader dies.
func demonstrate(ctx context.Context, opts options, stdout io.Writer, log hclog.Logger) error {
	var program script.Cleanups
	defer program.Run()
	d := newDemo(&program, opts.kind)
	log.Info("no servers given: watching made-up " + opts.kind + " on three servers in this process")
	d.scale("web", 1)

	steps := []func(){
		func() { d.scale("db", 1) },
		func() { d.scale("web", 2) },
		func() {
			log.Info("killing the leader", "server", d.Leader())
			d.Kill(d.Leader())
		},
		func() { d.scale("web", 3) },
		func() { d.scale("db", 0) },
		func() {},
	}
	return script.Play(ctx, demoStep, steps, func(ctx context.Context) error {
		return watch(ctx, opts, target{client: d.ClientConfig()}, stdout, log)
	})
}

func newDemo(t clustertest.TB, kind string) demo {
	cfg := clustertest.Config{Election: demoStep / 4}
	if kind == keys {
		cfg.Dialect = rpc.Consul
	}
	cluster := clustertest.New(t, cfg)
	d := demo{cluster, clustertest.NewTable(cluster, map[string]app{})}

	// A fake turns a table's value into a reply. The cluster does the blocking.
	clustertest.HandleQuery(d.apps, nomad.JobList, listJobs)
	clustertest.HandleQuery(d.apps, nomad.ServiceList, listServices)
	clustertest.HandleQuery(d.apps, nomad.ServiceGet, getService)
	clustertest.HandleQuery(d.apps, nomad.VariableList, listVariables)
	clustertest.HandleQuery(d.apps, nomad.VariableGet, getVariable)
	clustertest.HandleQuery(d.apps, consul.KeyList, listKeys)
	return d
}

// scale sets how many instances an application has. With none it is removed.
func (d demo) scale(name string, instances int) {
	d.apps.Update(func(old map[string]app, index uint64) map[string]app {
		apps := maps.Clone(old) // servers that lag still use the old one
		apps[name] = app{name, instances, index}
		if instances == 0 {
			delete(apps, name)
		}
		return apps
	})
}

func withPrefix(apps map[string]app, prefix string) []app {
	return slices.DeleteFunc(slices.Collect(maps.Values(apps)), func(a app) bool { return !strings.HasPrefix(a.name, prefix) })
}

func listJobs(apps map[string]app, req *nomad.ListRequest) (*nomad.JobListReply, error) {
	var reply nomad.JobListReply
	for _, a := range withPrefix(apps, req.Prefix) {
		reply.Jobs = append(reply.Jobs, nomad.JobStub{
			ID: a.name, Namespace: nomad.DefaultNamespace, Type: "service", Status: "running", JobModifyIndex: a.index,
			JobSummary: &nomad.JobSummary{Summary: map[string]nomad.TaskGroupSummary{a.name: {Running: a.instances}}},
		})
	}
	return &reply, nil
}

func listServices(apps map[string]app, _ *nomad.ServiceListRequest) (*nomad.ServiceListReply, error) {
	list := nomad.NamespaceServices{Namespace: nomad.DefaultNamespace}
	for name := range apps {
		list.Services = append(list.Services, nomad.ServiceStub{ServiceName: name, Tags: []string{name}})
	}
	return &nomad.ServiceListReply{Namespaces: []nomad.NamespaceServices{list}}, nil
}

func getService(apps map[string]app, req *nomad.ServiceRequest) (*nomad.ServiceReply, error) {
	var reply nomad.ServiceReply
	a := apps[req.ServiceName]
	for i := range a.instances {
		reply.Instances = append(reply.Instances, nomad.ServiceInstance{
			ID: fmt.Sprint(a.name, i), ServiceName: a.name, Namespace: nomad.DefaultNamespace, Tags: []string{a.name},
			Address: fmt.Sprint("192.0.2.", i+1), Port: 8000 + len(a.name),
		})
	}
	return &reply, nil
}

func listVariables(apps map[string]app, req *nomad.ListRequest) (*nomad.VariableListReply, error) {
	var reply nomad.VariableListReply
	for _, a := range withPrefix(apps, req.Prefix) {
		reply.Variables = append(reply.Variables, nomad.Variable{Namespace: nomad.DefaultNamespace, Path: a.name, ModifyIndex: a.index})
	}
	return &reply, nil
}

func getVariable(apps map[string]app, req *nomad.VariableRequest) (*nomad.VariableReply, error) {
	var reply nomad.VariableReply
	if a, ok := apps[req.Path]; ok {
		reply.Variable = &nomad.Variable{
			Namespace: nomad.DefaultNamespace, Path: a.name, ModifyIndex: a.index,
			Items: map[string]string{"password": a.password()},
		}
	}
	return &reply, nil
}

func listKeys(apps map[string]app, req *consul.KeyListRequest) (*consul.KeyListReply, error) {
	var reply consul.KeyListReply
	for _, a := range withPrefix(apps, req.Prefix) {
		reply.Entries = append(reply.Entries, consul.Entry{Key: a.name, Value: []byte(a.password()), ModifyIndex: a.index})
	}
	return &reply, nil
}

func (a app) password() string { return fmt.Sprint("secret-", a.index) }
