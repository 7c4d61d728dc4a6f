package nomad_test

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

// reader reads something that exists, and says how many items it got.
type reader func(*nomad.Client, nomad.Scope) (int, error)

func count[Reply any](reply *Reply, err error) func(func(*Reply) int) (int, error) {
	return func(items func(*Reply) int) (int, error) {
		if err != nil {
			return 0, err
		}
		return items(reply), nil
	}
}

// populate gives the site one of everything, and returns a reader for each list.
func (s *site) populate() map[string]reader {
	ctx := s.t.Context()
	s.serve("web", 80)
	s.place(s.rollingJob(1))
	lists := map[string]reader{
		"jobs": func(c *nomad.Client, scope nomad.Scope) (int, error) {
			return count(c.Jobs(ctx, nomad.ListRequest{Scope: scope}))(func(r *nomad.JobListReply) int { return len(r.Jobs) })
		},
		"allocations": func(c *nomad.Client, scope nomad.Scope) (int, error) {
			return count(c.Allocations(ctx, nomad.ListRequest{Scope: scope}))(func(r *nomad.AllocationListReply) int { return len(r.Allocations) })
		},
		"evaluations": func(c *nomad.Client, scope nomad.Scope) (int, error) {
			return count(c.Evaluations(ctx, nomad.ListRequest{Scope: scope}))(func(r *nomad.EvaluationListReply) int { return len(r.Evaluations) })
		},
		"deployments": func(c *nomad.Client, scope nomad.Scope) (int, error) {
			return count(c.Deployments(ctx, nomad.ListRequest{Scope: scope}))(func(r *nomad.DeploymentListReply) int { return len(r.Deployments) })
		},
		"nodes": func(c *nomad.Client, scope nomad.Scope) (int, error) {
			return count(c.Nodes(ctx, nomad.ListRequest{Scope: scope}))(func(r *nomad.NodeListReply) int { return len(r.Nodes) })
		},
		"service names": func(c *nomad.Client, scope nomad.Scope) (int, error) {
			return count(c.ServiceNames(ctx, nomad.ServiceListRequest{Scope: scope}))(func(r *nomad.ServiceListReply) int { return len(r.Namespaces) })
		},
	}
	if s.hasVariables() {
		_, err := s.ApplyVariable(ctx, variableOp(nomad.VariableSet, "app/db", "1", 0))
		require.NoError(s.t, err)
		lists["variables"] = func(c *nomad.Client, scope nomad.Scope) (int, error) {
			return count(c.Variables(ctx, nomad.ListRequest{Scope: scope}))(func(r *nomad.VariableListReply) int { return len(r.Variables) })
		}
	}
	return lists
}

// documentedPolicy is the policy in the manual, for the site's namespace.
func (s *site) documentedPolicy() string {
	manual, err := os.ReadFile("../docs/nomad.md")
	require.NoError(s.t, err)
	block := regexp.MustCompile("(?s)```hcl\n(.*?)```").FindSubmatch(manual)
	require.NotNil(s.t, block)
	return strings.ReplaceAll(string(block[1]), `"default"`, `"`+s.name+`"`)
}

// firstEvent returns the error, if any, with which a stream of topics starts.
func firstEvent(t *testing.T, c *nomad.Client, topics ...nomad.Topic) error {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	selector := nomad.EventSelector{Topics: map[nomad.Topic][]string{}}
	for _, topic := range topics {
		selector.Topics[topic] = nil
	}
	for _, err := range c.Events(ctx, selector) {
		return err
	}
	return ctx.Err()
}

func TestDocumentedPolicyIsEnoughAndNoMore(t *testing.T) {
	s := sharedSite(t)
	lists := s.populate()
	readEverything := func(c *nomad.Client) (failed []string) {
		note := func(name string, ok bool) {
			if !ok {
				failed = append(failed, name)
			}
		}
		for name, list := range lists {
			n, err := list(c, nomad.Scope{})
			note(name, err == nil && n > 0)
		}
		_, err := c.Job(t.Context(), nomad.JobRequest{JobID: "web"})
		note("job", err == nil)
		_, err = c.JobAllocations(t.Context(), nomad.JobAllocationsRequest{JobID: "web"})
		note("job's allocations", err == nil)
		_, err = c.Service(t.Context(), nomad.ServiceRequest{ServiceName: "web"})
		note("service", err == nil)
		if lists["variables"] != nil {
			_, err = c.Variable(t.Context(), nomad.VariableRequest{Path: "app/db"})
			note("variable", err == nil)
		}
		note("events", firstEvent(t, c, nomad.TopicJob, nomad.TopicAllocation, nomad.TopicEvaluation, nomad.TopicDeployment, nomad.TopicService) == nil)
		note("node events", firstEvent(t, c, nomad.TopicNode) == nil)
		return failed
	}
	policy := s.documentedPolicy()

	watcher := s.tokenFor(policy)
	assert.Empty(t, readEverything(watcher))
	assert.ErrorIs(t, firstEvent(t, watcher), rpc.ErrPermissionDenied, "all topics")

	for _, cut := range []struct {
		right, lesser string
		needed        []string
	}{
		{`"list-jobs", `, ``, []string{"jobs"}},
		{`, "read-job"`, ``, []string{"job", "job's allocations", "allocations", "evaluations", "deployments", "service names", "service", "events"}},
		{`policy = "read"`, `policy = "deny"`, []string{"nodes", "node events"}},
		{`["read"]`, `["destroy"]`, []string{"variables", "variable"}},
	} {
		if cut.needed[0] == "variables" && lists["variables"] == nil {
			continue
		}
		assert.ElementsMatch(t, cut.needed, readEverything(s.tokenFor(strings.Replace(policy, cut.right, cut.lesser, 1))), "without %s", cut.right)
	}
}

func TestListsThatAreEmptiedInsteadOfDenied(t *testing.T) {
	s := sharedSite(t)
	lists := s.populate()
	delete(lists, "nodes") // they have no namespace
	stranger := s.tokenFor(`namespace "elsewhere" { policy = "read" }`)

	for name, list := range lists {
		n, err := list(stranger, nomad.Scope{})
		assert.Zero(t, n, name)
		if name == "variables" {
			assert.NoError(t, err)
		} else {
			assert.ErrorIs(t, err, rpc.ErrPermissionDenied, name)
		}

		n, err = list(stranger, nomad.Scope{Namespace: nomad.AllNamespaces})
		assert.Zero(t, n, "%s of all namespaces", name)
		assert.NoError(t, err, "%s of all namespaces", name)
	}
}
