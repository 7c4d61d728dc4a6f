package httpapi_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (w *world) getAs(c *http.Client, token, target string) result {
	req := w.request(http.MethodGet, target, nil)
	req.Header.Set("Authorization", "Bearer "+token)
	return send(c, req)
}

func TestARequestWithNoTokenStaysOnItsAgentWhileACLsAreOn(t *testing.T) {
	for name, row := range map[string]struct {
		own, others, ownAnswered, moves bool
	}{
		"they are off":                   {false, false, true, true},
		"they are on":                    {true, true, true, false},
		"its agent has never answered":   {true, true, false, false},
		"only its own agent has them on": {true, false, true, false},
		"only the others have them on":   {false, true, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.locked(func() { w.a.acls, w.b.acls, w.c.acls = row.own, row.others, row.others })
				c := w.client()
				if row.ownAnswered {
					require.Equal(t, "a", w.get(c, "/v1/kv/k").body)
				}
				w.a.kill()

				if r := w.get(c, "/v1/kv/k"); row.moves {
					assert.NoError(t, r.err)
				} else {
					assert.ErrorContains(t, r.err, "each agent has its own default token")
				}
				assert.NoError(t, w.getAs(c, "token", "/v1/kv/k").err, "one with a token moves")
				assert.NoError(t, w.get(c, "/v1/jobs").err, "and so does one to Nomad")

				w.a.restart()
				assertPunctual(t, time.Minute, w.get(c, minutePoll))
			})
		})
	}
}

func TestAnElectionDoesNotMoveARequestWithNoToken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.locked(func() { w.a.acls, w.b.acls, w.c.acls = true, true, true })
		w.a.handle(failWith(500, "No cluster leader"))
		time.AfterFunc(10*time.Second, func() { w.a.handle(nil) })

		assertPunctual(t, time.Minute, w.get(w.client(), minutePoll))
		assert.NotRegexp(t, "[bc]", w.agentsAsked())
	})
}

func TestAServerOfAnotherClusterIsNeverUsed(t *testing.T) {
	for name, row := range map[string]struct{ peers, cause string }{
		"it has other peers":      {`["stranger:1"]`, "it is of another cluster"},
		"it has not joined":       {`[]`, "has not joined"},
		"it is no server":         {`<html>`, "may be of another cluster"},
		"the control shares peer": {`["follower:1", "new:1"]`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.locked(func() { w.b.peers = row.peers })
				c := w.client(servers("http://a:1", "http://b:1"))
				require.NoError(t, w.get(c, "/v1/agent/self").err) // any request shows which cluster is meant
				w.a.kill()

				for _, r := range []result{w.get(c, "/v1/kv/k"), w.put(c, "/v1/jobs", "")} {
					if row.cause == "" {
						assert.Equal(t, "b", r.body)
					} else {
						assert.ErrorContains(t, r.err, row.cause)
					}
				}
			})
		})
	}
}

func TestTheHostThatARequestNamesIsAlwaysTrusted(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.locked(func() { w.b.peers = `["stranger:1"]` })
		c := w.client()

		assert.Equal(t, "b", w.get(c, "http://b:1/v1/jobs").body, "though another cluster's server is listed first")
		assert.Equal(t, "a", w.get(c, "http://c:1/v1/jobs").body, "the first is preferred within a cluster")

		w.a.kill()
		w.locked(func() { w.a.peers = `["rebuilt:1"]` })
		w.a.restart()
		assert.Equal(t, "a", w.get(c, "/v1/jobs").body)
	})
}

func TestPeersThatAreReplacedOneByOneStayOneCluster(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		time.AfterFunc(time.Minute, func() { w.locked(func() { w.a.peers, w.b.peers, w.c.peers = `["new:1"]`, `["new:1"]`, `["new:1"]` }) })
		time.AfterFunc(2*time.Minute, w.a.kill)

		assertPunctual(t, 5*time.Minute, w.get(w.client(), fiveMinutePoll))
	})
}
