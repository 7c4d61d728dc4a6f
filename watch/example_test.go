package watch_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/watch"
)

// The examples take these from the program around them.
var (
	ctx    context.Context
	c      *nomad.Client
	render func(*nomad.JobListReply)
)

func ExampleShare() {
	jobs := watch.Share(ctx, c.WatchJobs, nomad.ListRequest{})

	reply, err := jobs.Get(ctx) // waits for the first state; after that it makes no request
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(reply.Jobs), "jobs")

	for update, err := range jobs.Updates(ctx) {
		if err != nil {
			log.Print(err) // keep using the last state
			continue
		}
		render(update.Reply)
	}
}

func ExampleChanges() {
	jobs := watch.Share(ctx, c.WatchJobs, nomad.ListRequest{})

	items := func(r *nomad.JobListReply) []nomad.JobStub { return r.Jobs }
	key := func(job nomad.JobStub) [2]string { return [2]string{job.Namespace, job.ID} }
	for diff, err := range watch.Changes(jobs.Updates(ctx), items, key) {
		if err != nil {
			log.Print(err) // the next diff leads on from the last one
			continue
		}
		fmt.Println(len(diff.Added), "added,", len(diff.Changed), "changed,", len(diff.Removed), "removed")
	}
}

func ExampleAny() {
	jobs := watch.Share(ctx, c.WatchJobs, nomad.ListRequest{})
	nodes := watch.Share(ctx, c.WatchNodes, nomad.ListRequest{})

	for err := range watch.Any(ctx, []watch.Watch{jobs, nodes}, watch.Quiet(time.Second, 10*time.Second)) {
		if err != nil {
			log.Print(err)
			continue
		}
		fmt.Println("read both with Get, and write one file")
	}
}

func ExampleReadyHandler() {
	jobs := watch.Share(ctx, c.WatchJobs, nomad.ListRequest{})
	nodes := watch.Share(ctx, c.WatchNodes, nomad.ListRequest{})

	http.Handle("/ready", watch.ReadyHandler(10*time.Second, jobs, nodes))
}
