package nomad_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/internal/rig/wiretest"
	"github.com/punctual/punctual/nomad"
)

func TestEventsLeaveAServerWhoseHeartbeatsStop(t *testing.T) {
	for name, row := range map[string]struct {
		heartbeat time.Duration
		servers   int
	}{"stopped": {time.Hour, 2}, "on time": {heartbeat, 1}} {
		t.Run(name, func(t *testing.T) {
			wiretest.Bubble(t, func(t *testing.T) {
				cluster := clustertest.New(t, clustertest.Config{})
				clustertest.HandleStream(cluster, nomad.EventStream, func(ctx context.Context, _ *nomad.EventStreamRequest, send func(*nomad.EventFrame) error) error {
					for send(&nomad.EventFrame{Event: &nomad.EventData{Data: []byte("{}")}}) == nil && ctx.Err() == nil {
						select {
						case <-time.After(row.heartbeat):
						case <-ctx.Done():
						}
					}
					return nil
				})
				ctx, cancel := context.WithTimeout(t.Context(), 2*heartbeat+5*time.Second)
				defer cancel()

				for _, err := range connect(t, nomad.Config{Client: cluster.ClientConfig()}).Events(ctx, nomad.EventSelector{}) {
					require.ErrorIs(t, err, nomad.ErrEventGap)
				}

				servers := map[string]bool{}
				for _, r := range cluster.Requests(nomad.EventStream) {
					servers[r.Server] = true
				}
				assert.Len(t, servers, row.servers)
			})
		})
	}
}
