package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/httpconn"
	"github.com/punctual/punctual/internal/route"
)

// This file keeps a request from a server that would answer it differently than the host that it names (rule 20).

const (
	peersPath = "/v1/status/peers"
	// aclPath needs no token, and only Consul has it.
	aclPath = "/v1/acl/replication"
	// peersEvery is how often a server in use is asked for its peers, since all may be replaced in time.
	peersEvery = 30 * time.Second
	// namedPatience is how long the host that is named gets to say what it is, before another is asked.
	namedPatience = time.Second
)

var errOwnDefaultToken = errors.New("a request with no token stays on its own agent, since ACLs are on and each agent has its own default token")

// identity is what is known of the cluster that a named host belongs to.
type identity struct {
	askNamed sync.Once

	mu     sync.Mutex
	peers  []string // as the last server said that was trusted
	aclsOn bool     // as the named host last said
}

// newIdentities returns one for each of several servers. A single server needs none.
func newIdentities(servers []endpoint) map[route.Address]*identity {
	identities := map[route.Address]*identity{}
	for _, e := range servers {
		if len(servers) > 1 {
			identities[e.Address] = new(identity)
		}
	}
	return identities
}

// admit is part of a dial. It refuses a server that may not stand in for the named host.
func (c *cluster) admit(ctx context.Context, l *link) error {
	if c.identity == nil {
		return nil
	}
	if l.isNamed() {
		// An agent passes the questions on, perhaps to a frozen server. The leader checks will ask again.
		ctx, cancel := context.WithTimeout(ctx, route.HeadStart/2+2*l.RoundTrip())
		defer cancel()
		l.refreshIdentity(ctx)
		return nil
	}
	if c.key.reach == anyWithoutACLs {
		if on, err := l.askACLs(ctx); err != nil {
			return err
		} else if on {
			return errOwnDefaultToken
		}
	}
	peers, err := l.askPeers(ctx)
	id := c.identity
	id.mu.Lock()
	defer id.mu.Unlock()
	switch {
	case len(id.peers) == 0: // there is nothing to compare with
	case err != nil:
		return err
	case len(peers) == 0:
		return errors.New("it names no peers, so it may be of another cluster")
	case !slices.ContainsFunc(peers, func(peer string) bool { return slices.Contains(id.peers, peer) }):
		return errors.New("it is of another cluster, region or datacenter: it shares no peer with the server that was last in use")
	}
	if len(peers) > 0 {
		id.peers, l.identifiedAt = peers, time.Now()
	}
	return nil
}

// mayDial refuses a server that need not be asked. If another host is preferred, the named one is asked what it is first.
func (c *cluster) mayDial(ctx context.Context, e endpoint) error {
	named, id := c.key.named, c.identity
	if e.Address == named.Address {
		return nil
	}
	if named.Address != c.transport.servers[0].Address {
		id.askNamed.Do(func() {
			if l, err := c.dial(ctx, named.String(), named.Address, namedPatience); err == nil {
				l.Close(errors.New("it has said what it is"))
				l.Wait()
			}
		})
	}
	id.mu.Lock()
	defer id.mu.Unlock()
	if id.aclsOn && c.key.reach == anyWithoutACLs {
		return errOwnDefaultToken
	}
	return nil
}

func (l *link) isNamed() bool { return l.endpoint.Address == l.cluster.key.named.Address }

// refreshIdentity asks a server that is trusted already, if that is due. One goroutine at a time may call it.
func (l *link) refreshIdentity(ctx context.Context) {
	c, id := l.cluster, l.cluster.identity
	if id == nil || time.Since(l.identifiedAt) < peersEvery {
		return
	}
	peers, err := l.askPeers(ctx)
	if len(peers) > 0 {
		id.mu.Lock()
		id.peers = peers
		id.mu.Unlock()
	}
	if len(peers) > 0 && l.identifiedAt.IsZero() && l.isNamed() && c.key.reach == anyWithoutACLs {
		var on bool
		if on, err = l.askACLs(ctx); err == nil {
			id.mu.Lock()
			id.aclsOn = on
			id.mu.Unlock()
		}
	}
	if err == nil {
		l.identifiedAt = time.Now()
	}
}

// askPeers returns none, and no error, if the server has no such list.
func (l *link) askPeers(ctx context.Context) (peers []string, err error) {
	trip, err := l.askUnlessFailed(ctx, peersPath)
	if err != nil || trip.Reply.StatusCode != http.StatusOK || json.NewDecoder(trip.Body()).Decode(&peers) != nil {
		return nil, err
	}
	if len(peers) == 0 {
		return nil, errors.New("it has not joined a cluster yet")
	}
	return peers[:min(len(peers), route.MaxServers)], nil
}

// askACLs reports false only if the server says that ACLs are off, or is not Consul.
func (l *link) askACLs(ctx context.Context) (on bool, err error) {
	trip, err := l.askUnlessFailed(ctx, aclPath)
	if err != nil {
		return false, err
	}
	switch trip.Reply.StatusCode {
	case http.StatusOK:
		var replication struct{ Enabled *bool }
		return json.NewDecoder(trip.Body()).Decode(&replication) == nil && replication.Enabled != nil, nil
	case http.StatusNotFound:
		return false, nil
	default:
		return !dialect.SaysACLsAreOff(errorText(trip)), nil
	}
}

// askUnlessFailed turns an answer that may be another later into an error.
func (l *link) askUnlessFailed(ctx context.Context, path string) (*httpconn.Trip, error) {
	trip, err := l.ask(ctx, &l.leaderProbe, question{path: path, query: "stale"})
	if err != nil {
		return nil, fmt.Errorf("asking for %s: %w", path, err)
	}
	if status := trip.Reply.StatusCode; status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		return nil, fmt.Errorf("asking for %s: status %d", path, status)
	}
	return trip, nil
}
