package nomad_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/punctual/punctual/nomad"
)

func TestStatusMatchesTheHTTPAPIWithNoToken(t *testing.T) {
	s, ctx := sharedSite(t), t.Context()
	anonymous := s.clientWith("")
	for _, req := range []nomad.StatusRequest{{}, {AllowStale: true}} {
		leader := sameAsHTTP(s, "/v1/status/leader", func() (string, error) { return anonymous.Leader(ctx, req) })
		peers := sameAsHTTP(s, "/v1/status/peers", func() ([]string, error) { return anonymous.Peers(ctx, req) })
		assert.Equal(t, s.cluster.Addrs(), peers)
		assert.Contains(t, peers, leader)
	}
	assert.Equal(t, []string{"west"}, sameAsHTTP(s, "/v1/regions", func() ([]string, error) { return anonymous.Regions(ctx) }))

	_, err := anonymous.Leader(ctx, nomad.StatusRequest{Scope: nomad.Scope{Region: "east"}})
	assert.ErrorContains(t, err, "No path to region")
}
