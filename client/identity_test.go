package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/testcert"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

func token(next func() string) func(*client.Config) {
	return func(c *client.Config) {
		c.Identity = func(context.Context) (query.Identity, error) { return query.Identity{Token: next()}, nil }
	}
}

func TestADenialIsRetriedOnlyIfTheTokenHasChanged(t *testing.T) {
	cases := map[string]struct {
		tokens   []string // as read; the last is repeated
		attempts int
		err      error
	}{
		"unchanged":       {[]string{"old"}, 1, rpc.ErrPermissionDenied},
		"renewed":         {[]string{"old", "good"}, 2, nil},
		"always changing": {[]string{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "good"}, 4, rpc.ErrPermissionDenied},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			wiretest.Bubble(t, func(t *testing.T) {
				var attempts atomic.Int32
				server := newRawServer(t, func(call *rawCall) {
					if attempts.Add(1); call.token == "good" {
						call.reply(nil)
					} else {
						call.fail("Permission denied")
					}
				})
				reads := 0
				next := func() string { reads++; return c.tokens[min(reads, len(c.tokens))-1] }

				r := timed(t.Context(), dialling(t, server.Listener, token(next)), get, getRequest{})

				assert.ErrorIs(t, r.err, c.err)
				assert.EqualValues(t, c.attempts, attempts.Load())
				assert.Zero(t, r.took)
			})
		})
	}
}

func TestADenialOfAStaleReadIsCheckedWithTheLeader(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.DenyStale()
		req := stale(w.pollFor(time.Minute))
		assertPunctual(t, req, timed(t.Context(), w.client(), get, req))

		w.FailNext(get, 2, "Permission denied")
		assert.ErrorIs(t, timed(t.Context(), w.client(), get, req).err, rpc.ErrPermissionDenied)
	})
}

func TestAnIdentityThatCannotBeReadFailsTheCall(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		unreadable := errors.New("the token file is gone")
		r := timed(t.Context(), w.client(func(c *client.Config) {
			c.Identity = func(context.Context) (query.Identity, error) { return query.Identity{}, unreadable }
		}), get, getRequest{})

		assert.ErrorIs(t, r.err, unreadable)
		assert.Empty(t, w.Requests(get))
	})
}

func TestTheRegionIsLearnedOnceAndTheCallersOwnWins(t *testing.T) {
	inWorldOf(t, clustertest.Config{Region: "north"}, func(t *testing.T, w *world) {
		c := w.client()
		for _, r := range together(t.Context(), 20, c, getRequest{})() {
			require.NoError(t, r.err)
		}
		before := len(w.Requests(get))
		require.NoError(t, timed(t.Context(), c, get, getRequest{}).err)
		assert.Len(t, w.Requests(get), before+1)
		assert.Len(t, w.Requests(rpc.Read[query.NoWait, []string]("Region.List")), 1)

		r := timed(t.Context(), c, get, getRequest{Region: "south"})
		assert.ErrorContains(t, r.err, "No path to region")
		assert.Zero(t, r.took)
	})
}

func TestEachTLSMistakeHasItsOwnMessage(t *testing.T) {
	const name = "server.global.nomad"
	inBubble := func(t *testing.T, breakIt func(ca, other *testcert.CA, client, server *tls.Config)) result[getReply] {
		var r result[getReply]
		wiretest.Bubble(t, func(t *testing.T) {
			ca, other := testcert.NewCA(t), testcert.NewCA(t)
			ours := &tls.Config{RootCAs: ca.Pool(), ServerName: name, Certificates: []tls.Certificate{ca.Issue("client").TLS}}
			theirs := &tls.Config{ClientCAs: ca.Pool(), ClientAuth: tls.RequireAndVerifyClientCert, Certificates: []tls.Certificate{ca.Issue(name).TLS}}
			breakIt(ca, other, ours, theirs)
			w := newWorld(t, clustertest.Config{TLS: func() (*tls.Config, error) { return theirs, nil }})
			r = timed(t.Context(), w.client(func(c *client.Config) { c.TLS = func() (*tls.Config, error) { return ours, nil } }), get, getRequest{})
		})
		return r
	}
	expired := func(ca *testcert.CA, name string) []tls.Certificate {
		return []tls.Certificate{ca.IssueValid(time.Now().Add(-2*time.Minute), time.Now().Add(-time.Minute), name).TLS}
	}
	require.NoError(t, inBubble(t, func(_, _ *testcert.CA, _, _ *tls.Config) {}).err)
	for want, breakIt := range map[string]func(ca, other *testcert.CA, client, server *tls.Config){
		"not signed by the configured CA":      func(_, other *testcert.CA, c, _ *tls.Config) { c.RootCAs = other.Pool() },
		"check the region":                     func(_, _ *testcert.CA, c, _ *tls.Config) { c.ServerName = "server.south.nomad" },
		"server's certificate has expired":     func(ca, _ *testcert.CA, _, s *tls.Config) { s.Certificates = expired(ca, name) },
		"this client's certificate as expired": func(ca, _ *testcert.CA, c, _ *tls.Config) { c.Certificates = expired(ca, "client") },
		"requires a client certificate":        func(_, _ *testcert.CA, c, _ *tls.Config) { c.Certificates = nil },
	} {
		r := inBubble(t, breakIt)
		assert.ErrorContains(t, r.err, want)
		assert.Zero(t, r.took, want)
	}
}

func TestAClientSetUpForTLSNeverFallsBack(t *testing.T) {
	for want, configure := range map[string]func() (*tls.Config, error){
		"it does not use TLS":  func() (*tls.Config, error) { return &tls.Config{}, nil },
		"no configuration":     func() (*tls.Config, error) { return nil, nil },
		"Config.TLS: no files": func() (*tls.Config, error) { return nil, errors.New("no files") },
	} {
		inWorld(t, func(t *testing.T, w *world) {
			r := timed(t.Context(), w.client(func(c *client.Config) { c.TLS = configure }), get, getRequest{})
			assert.ErrorContains(t, r.err, want)
			assert.Empty(t, w.Requests(get))
		})
	}
}

func TestATokenIsNotPrintedWithItsClient(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.clientOn(w.Leader(), token(func() string { return "s3cret" }))
		assert.NotContains(t, fmt.Sprintf("%+v %#v", c, c), "s3cret")
	})
}

func TestCloseEndsACallThatWaitsForItsIdentity(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(func(c *client.Config) {
			c.Identity = func(ctx context.Context) (query.Identity, error) { <-ctx.Done(); return query.Identity{}, ctx.Err() }
		})
		time.AfterFunc(time.Second, func() { c.Close() })

		r := timed(t.Context(), c, get, w.pollFor(time.Minute))

		assert.ErrorIs(t, r.err, rpc.ErrClosed)
		assert.Equal(t, time.Second, r.took)
	})
}

func TestARequestsOwnTokensAreMaskedInErrors(t *testing.T) {
	type request struct {
		query.NoWait
		AuthToken, Token, SecretID, NextToken string
	}
	method := rpc.Read[request, getReply]("Log.Echo")
	inWorld(t, func(t *testing.T, w *world) {
		clustertest.Handle(w.Cluster, method, func(_ context.Context, req *request) (*getReply, error) {
			return nil, errors.New(strings.Join([]string{req.AuthToken, req.Token, req.SecretID, req.NextToken}, " "))
		})

		err := timed(t.Context(), w.client(), method, request{AuthToken: "made-up-1", Token: "made-up-2", SecretID: "made-up-3", NextToken: "page-2"}).err

		assert.ErrorContains(t, err, ": [redacted] [redacted] [redacted] page-2")
		assert.NotContains(t, seen(w, &w.attempts)[0].Err.Error(), "made-up")
	})
}
