package stress

import (
	"context"
	"net/http"
	"slices"
	"time"
)

const neighbourEvery = 250 * time.Millisecond

// A neighbour is what became of the requests of another program on the pollers' machine.
type neighbour struct {
	Asked   int `json:"asked"`
	Refused int `json:"refused"`
	InARow  int `json:"in_a_row"`
}

// askAsNeighbour asks the server that the first client uses, on a new connection each time. A server that is down is not counted.
func (r *run) askAsNeighbour(ctx context.Context) {
	plain := &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	for run := 0; sleep(ctx, neighbourEvery); {
		var server string
		r.record(func(*history) { server = r.serverOf[0] })
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, baseURL(server)+"/v1/agent/members", nil)
		if err != nil || server == "" {
			continue
		}
		reply, err := plain.Do(req)
		if err == nil {
			reply.Body.Close()
		}
		now := r.now()
		r.record(func(h *history) {
			down := slices.ContainsFunc(h.faults, func(f fault) bool { return f.server == server && f.to > now-longestDowntime-restartAllowance })
			if err != nil && (down || ctx.Err() != nil) {
				return
			}
			if run++; err == nil && reply.StatusCode == http.StatusOK {
				run = 0
			}
			n := &h.neighbour
			n.Asked, n.Refused, n.InARow = n.Asked+1, n.Refused+min(run, 1), max(n.InARow, run)
		})
	}
}

// restartAllowance is how long a server may take to listen again.
const restartAllowance = 2 * time.Second

func (n neighbour) rows() string {
	return countRow("a neighbour's requests", n.Asked) + countRow("  were refused", n.Refused) + countRow("  at most in a row", n.InARow)
}
