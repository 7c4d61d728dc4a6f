package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

const (
	pollWait      = time.Second
	maxReplyBytes = 4 << 20

	fixRateLimit = "raise the agent's limits on requests and connections, or send it fewer from this address"
)

// server is a port that is what the settings describe. Only list sends the token.
type server interface {
	leader(ctx context.Context) (address string, roundTrip time.Duration, err error)
	// list reads the product's list through the leader.
	list(ctx context.Context, options query.Options) (names []string, index uint64, err error)
	// regions returns some regions that the server knows, or none.
	regions(ctx context.Context) []string
	// peers returns the RPC addresses of the servers of its own region.
	peers(ctx context.Context) ([]string, error)
	// region returns the name of the region that has those peers, or "".
	region(ctx context.Context, peers []string) string
	close()
}

// use checks what a client needs once it is connected.
func (c *checkup) use(ctx context.Context, s server, found *probe) *Problem {
	p := found.product
	if problem := c.checkLeader(ctx, s); problem != nil {
		return problem
	}
	var asking sync.WaitGroup // beside the read, so that a server that hangs costs one timeout
	defer asking.Wait()
	asking.Go(func() { c.askMembership(ctx, s, p) })
	if problem := c.mayNotSendToken(found); problem != nil {
		return problem
	}
	readCtx, cancel := within(ctx, c.config.Timeout*5/4) // so that the client gives up first, and says why
	defer cancel()
	names, index, err := s.list(readCtx, query.Options{})
	switch {
	case errors.Is(err, rpc.ErrUnknownMethod):
		c.row.warn("the server speaks %[1]s's dialect but lacks %[1]s's methods, so no token and no poll were checked", p.spec.Name)
		return nil
	case err != nil:
		return c.readFailed(ctx, s, found, err)
	}
	if problem := c.checkRights(p, names); problem != nil {
		return problem
	}
	return c.checkPoll(ctx, s, index)
}

func (c *checkup) checkLeader(ctx context.Context, s server) *Problem {
	ctx, cancel := c.step(ctx)
	defer cancel()
	leader, took, err := s.leader(ctx)
	switch {
	case errors.Is(err, route.ErrNoLeaderCheck): // a service of the user's own need have no leader
	case errors.Is(err, rpc.ErrRateLimited):
		return &Problem{stepLeader, err.Error(), fixRateLimit}
	case err != nil && !errors.Is(err, rpc.ErrNoLeader):
		return &Problem{stepLeader, "asking who leads failed: " + cmp.Or(context.Cause(ctx), err).Error(),
			"look in its log; if it is a client agent or a proxy, check that it reaches a server"}
	}
	if c.row.RoundTrip, c.row.Leader = millis(took), leader; leader == "" && !errors.Is(err, route.ErrNoLeaderCheck) {
		return &Problem{stepLeader, "the server knows no leader",
			"if an election does not end this in a few seconds, check that most of the servers are up and reach each other"}
	}
	return nil
}

func (c *checkup) mayNotSendToken(found *probe) *Problem {
	switch p := found.product; {
	case p.tokenErr != nil && !strings.HasSuffix(p.tokenVar, "_FILE"):
		return &Problem{stepToken, p.tokenErr.Error(), "set " + p.tokenVar + " to the token alone"}
	case p.tokenErr != nil:
		return &Problem{stepToken, p.tokenErr.Error(), "point " + p.tokenVar + " at a file that holds only the token"}
	case strings.ContainsFunc(p.token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return &Problem{stepToken, "the token has a space, a line break or another character that no token has", "set " + p.tokenVar + " to the token alone"}
	case p.token == "", found.secure, c.target.isSocket():
		return nil
	case p.tlsVar != "":
		return &Problem{stepToken, fmt.Sprintf("the token was not sent: this port has no TLS, and %s asks for it", p.tlsVar),
			fmt.Sprintf("give an https:// address; to send the token unencrypted, unset %s and %s's other TLS variables", p.tlsVar, p.spec.Name)}
	case c.target.besideHTTPS:
		return &Problem{stepToken, "the token was not sent: this port has no TLS, and another address in the list is https://",
			"to send the token unencrypted, check this address on its own"}
	}
	return nil
}

func (c *checkup) readFailed(ctx context.Context, s server, found *probe, err error) *Problem {
	p := found.product
	said, _ := errors.AsType[*rpc.ServerError](err)
	switch {
	case errors.Is(err, rpc.ErrPermissionDenied) && p.token == "":
		return &Problem{stepToken, "the server requires a token: " + causeOf(err), "set " + p.tokenVar}
	case errors.Is(err, rpc.ErrPermissionDenied):
		return &Problem{stepToken, "the server refused the token: " + causeOf(err),
			"check that " + p.tokenVar + " gives the secret ID, not the accessor ID, of a token of this cluster that has not expired"}
	case errors.Is(err, rpc.ErrRateLimited):
		return &Problem{stepLeader, causeOf(err), fixRateLimit}
	case said != nil && found.access().region != "" && p.spec.Classify(said.Message).NoRegion:
		ctx, cancel := c.step(ctx)
		defer cancel()
		return &Problem{stepLeader, fmt.Sprintf("the server has no path to the %s %q", p.RegionTerm, found.access().region),
			fmt.Sprintf("set %s to %s, or join the two %ss", p.regionVar, cmp.Or(strings.Join(s.regions(ctx), " or "), "the server's own"), p.RegionTerm)}
	default:
		return &Problem{stepLeader, "a read that goes through the leader failed: " + causeOf(err),
			"check that the leader runs, and that this server reaches its RPC port"}
	}
}

// checkRights looks at a list that the server filtered for the token.
func (c *checkup) checkRights(p *product, names []string) *Problem {
	visible := slices.Contains(names, p.item) || p.item == nomad.AllNamespaces && len(names) > 0
	hidden := fmt.Sprintf("the %s %q", p.itemKind, p.item)
	switch {
	case visible:
	case p.token == "" && len(names) == 0:
		return &Problem{stepToken, "there is no token, and ACLs hide " + hidden, "set " + p.tokenVar}
	case p.Dialect == rpc.Nomad && p.item != nomad.DefaultNamespace:
		return &Problem{stepToken, hidden + " does not exist, or the token has no right in it", "correct NOMAD_NAMESPACE, or the token's policy"}
	default:
		c.row.warn("ACLs hide %s; if lists that you need are empty or denied, widen the token's policy", hidden)
	}
	if c.row.Token = "accepted"; p.token == "" {
		c.row.Token = "none"
	}
	return nil
}

func (c *checkup) checkPoll(ctx context.Context, s server, index uint64) *Problem {
	const fixProxy = "let any proxy on the way pass the API's headers and parameters, cache nothing, and wait as long as your polls do"
	if index == 0 {
		return &Problem{stepPoll, "the reply has no index, so no poll can wait", fixProxy}
	}
	ctx, cancel := within(ctx, pollWait+c.config.Timeout)
	defer cancel()
	c.failedAttempt.Store(nil)
	start := time.Now()
	_, after, err := s.list(ctx, query.Options{MinQueryIndex: index, MaxQueryTime: pollWait})
	late := time.Since(start) - pollWait
	switch {
	case err != nil:
		return &Problem{stepPoll, fmt.Sprintf("a poll of %v failed: %s", pollWait, causeOf(err)), "check the server's load; " + fixProxy}
	case after > index && late < 0:
		c.row.Poll = "changed"
		return nil
	case late < 0, after <= index && c.didNotWait.Load():
		return &Problem{stepPoll, "the server did not wait: it answered a poll early, with nothing new", fixProxy}
	}
	c.row.Poll, c.row.PollLate = "unchanged", millis(late)
	if err := c.failedAttempt.Load(); err != nil {
		c.row.warn("the poll had to be sent again (%s); %s", causeOf(*err), fixProxy)
	}
	if late > pollWait/2 {
		c.row.warn("the poll was over %v late; check the load on the server, the network and this machine", pollWait/2)
	}
	return nil
}

func (c *checkup) hooks() client.Hooks {
	return client.Hooks{Attempt: func(e client.AttemptEvent) {
		switch {
		case e.Err != nil && !errors.Is(e.Err, client.ErrSuperseded):
			c.failedAttempt.CompareAndSwap(nil, &e.Err)
		case e.Err == nil && e.Duration < e.Wait/2:
			c.didNotWait.Store(true)
		}
	}}
}

// causeOf leaves out the method and the address, so that rows share one explanation.
func causeOf(err error) string {
	if said, ok := errors.AsType[*rpc.ServerError](err); ok {
		return said.Message
	}
	if failed, ok := errors.AsType[*rpc.Error](err); ok {
		err = failed.Cause
	}
	return err.Error()
}
