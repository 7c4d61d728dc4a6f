package nomad_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// This follows the running jobs of the cluster that the environment names.
func Example() {
	ctx := context.Background()
	cfg, err := nomad.ConfigFromEnv()
	if err != nil {
		log.Fatal(err)
	}
	c, err := nomad.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	for update, err := range c.WatchJobs(ctx, nomad.ListRequest{Filter: `Status == "running"`}) {
		if err != nil {
			log.Print(err) // keep using the last list; the watch goes on
			continue
		}
		fmt.Println(len(update.Reply.Jobs), "jobs are running")
	}
}

func ExampleClient_Job() {
	ctx := context.Background()
	c, stop := exampleCluster()
	defer stop()

	req := nomad.JobRequest{JobID: "web"}
	reply, err := c.Job(ctx, req)
	if err != nil {
		log.Print(err)
		return
	}

	req.Options = query.Options{MinQueryIndex: reply.Index, MaxQueryTime: 100 * time.Millisecond}
	reply, err = c.Job(ctx, req) // returns at a change, or when the time is up
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(reply.Job.Status)
	// Output: running
}

func ExampleClient_RegisterJob() {
	ctx := context.Background()
	c, stop := exampleCluster()
	defer stop()

	reply, err := c.Job(ctx, nomad.JobRequest{JobID: "web"})
	if err != nil || reply.Job == nil {
		log.Print("cannot read the job: ", err)
		return
	}
	job := *reply.Job
	job.Priority = 70
	_, err = c.RegisterJob(ctx, nomad.JobRegisterRequest{Job: job, EnforceIndex: true, JobModifyIndex: job.JobModifyIndex})
	fmt.Println(err)
	// Output: <nil>
}

func ExamplePages() {
	ctx := context.Background()
	c, stop := exampleCluster()
	defer stop()

	for page, err := range nomad.Pages(ctx, c.Jobs, nomad.ListRequest{PerPage: 100}) {
		if err != nil {
			log.Print(err) // the list is incomplete, and the loop ends
			break
		}
		for _, job := range page.Jobs {
			fmt.Println(job.ID)
		}
	}
	// Output: web
}

func ExampleClient_ApplyVariable() {
	ctx := context.Background()
	c, stop := exampleCluster()
	defer stop()

	_, err := c.ApplyVariable(ctx, nomad.VariableApplyRequest{
		Op:       nomad.VariableCheckAndSet, // with no ModifyIndex: only if it does not exist
		Variable: nomad.Variable{Path: "app/owner", Items: map[string]string{"name": "green"}},
	})
	if conflict, ok := errors.AsType[*nomad.VariableConflictError](err); ok {
		fmt.Println("the owner is", conflict.Current.Items["name"])
	}
	// Output: the owner is blue
}

func ExampleWatchServices() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c, stop := exampleCluster()
	defer stop()
	route := func(name string, instances []nomad.ServiceInstance) {
		fmt.Println(name, instances[0].Address, instances[0].Port)
		cancel()
	}

	for snapshot, err := range nomad.WatchServices(ctx, c, nomad.ServiceSelector{Tags: []string{"public"}}) {
		if err != nil {
			log.Print(err) // keep the routes of the last snapshot
			continue
		}
		for _, service := range snapshot.Services {
			route(service.Name, service.Instances)
		}
	}
	// Output: web 192.0.2.1 8080
}

func ExampleClient_Events() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c, stop := exampleCluster()
	defer stop()
	handle := func(event nomad.Event) {
		fmt.Println(event.Type, event.Key)
		cancel()
	}

	selector := nomad.EventSelector{Topics: map[nomad.Topic][]string{nomad.TopicJob: {"web"}}}
	for event, err := range c.Events(ctx, selector) {
		switch {
		case errors.Is(err, nomad.ErrEventGap):
			log.Print("events may be missing: read the jobs afresh")
		case err != nil:
			log.Print(err)
		default:
			handle(event)
		}
	}
	// Output: JobRegistered web
}

// This declares a method that the package lacks.
func ExampleCall() {
	ctx := context.Background()
	c, stop := exampleCluster()
	defer stop()

	type SummaryRequest struct {
		query.Options
		nomad.Scope
		JobID string
	}
	type SummaryReply struct {
		query.Meta
		JobSummary *nomad.JobSummary
	}
	summary := rpc.Query[SummaryRequest, SummaryReply]("Job.Summary")

	reply, err := nomad.Call(ctx, c, summary, SummaryRequest{JobID: "web"})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(reply.JobSummary.Summary["frontend"].Running)
	// Output: 3
}

// This declares a method again, for a field that the package's type lacks.
func ExampleWatch() {
	ctx := context.Background()
	c, stop := exampleCluster()
	defer stop()

	type Job struct {
		nomad.Job
		AllAtOnce bool
	}
	type JobReply struct {
		query.Meta
		Job *Job
	}
	getJob := rpc.Query[nomad.JobRequest, JobReply](nomad.JobGet.Name())

	for update, err := range nomad.Watch(ctx, c, getJob, nomad.JobRequest{JobID: "web"}) {
		if err == nil {
			fmt.Println(update.Reply.Job.ID, update.Reply.Job.AllAtOnce)
		}
		break
	}
	// Output: web true
}

// exampleCluster fakes, in this process, the methods that the examples call.
func exampleCluster() (c *nomad.Client, stop func()) {
	t := new(exampleT)
	cluster := clustertest.New(t, clustertest.Config{})
	web := nomad.ServiceInstance{ServiceName: "web", Namespace: "default", Tags: []string{"public"}, Address: "192.0.2.1", Port: 8080}

	services := clustertest.NewTable[[]nomad.ServiceInstance](cluster, nil)
	clustertest.HandleQuery(services, nomad.ServiceGet, func(all []nomad.ServiceInstance, _ *nomad.ServiceRequest) (*nomad.ServiceReply, error) {
		return &nomad.ServiceReply{Instances: all}, nil
	})
	services.Set([]nomad.ServiceInstance{web})

	type fields = map[string]any
	for method, reply := range map[string]fields{
		nomad.ServiceList.Name():   {"Services": []fields{{"Namespace": "default", "Services": []nomad.ServiceInstance{web}}}},
		nomad.JobGet.Name():        {"Job": fields{"ID": "web", "Status": "running", "AllAtOnce": true}},
		nomad.JobList.Name():       {"Jobs": []fields{{"ID": "web"}}},
		nomad.JobRegister.Name():   {},
		"Job.Summary":              {"JobSummary": fields{"Summary": fields{"frontend": fields{"Running": 3}}}},
		nomad.VariableApply.Name(): {"Result": "conflict", "Conflict": fields{"ModifyIndex": 2, "Items": fields{"name": "blue"}}},
	} {
		reply["Index"] = cluster.Index()
		clustertest.HandleQuery(services, rpc.Read[nomad.ListRequest, fields](method), func([]nomad.ServiceInstance, *nomad.ListRequest) (*fields, error) {
			return &reply, nil
		})
	}
	clustertest.HandleStream(cluster, nomad.EventStream, func(ctx context.Context, _ *nomad.EventStreamRequest, send func(*nomad.EventFrame) error) error {
		const data = `{"Index": 2, "Events": [{"Topic": "Job", "Type": "JobRegistered", "Key": "web", "Index": 2}]}`
		err := send(&nomad.EventFrame{Event: &nomad.EventData{Data: []byte(data)}})
		<-ctx.Done()
		return err
	})

	c, err := nomad.New(nomad.Config{Client: cluster.ClientConfig()})
	if err != nil {
		log.Fatal(err)
	}
	return c, func() {
		c.Close()
		t.cleanup()
	}
}

// exampleT stands in for a *testing.T.
type exampleT struct{ cleanup func() }

func (*exampleT) Helper()                           {}
func (t *exampleT) Cleanup(f func())                { t.cleanup = f }
func (*exampleT) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }
