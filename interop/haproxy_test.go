package interop_test

import (
	"cmp"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/rig/child"
	"github.com/punctual/punctual/internal/rig/localcluster"
)

// haproxy describes a load balancer.
type haproxy struct {
	backEnds []*localcluster.Server
	tcp      bool          // it passes on connections, not requests
	inTurn   bool          // or else it uses the first back end that is up
	timeout  time.Duration // for a reply; 10 minutes by default
	socket   string        // a file on which it listens too
}

// start returns the load balancer's URL.
func (h haproxy) start(t *testing.T) string {
	t.Helper()
	addr := freeAddress(t)
	child.ForTest(t, nil, binary(t, "haproxy"), "-db", "-f", writeFile(t, t.TempDir(), "haproxy.cfg", h.config(addr)))
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	}, 30*time.Second, 20*time.Millisecond, "HAProxy does not listen")
	return "http://" + addr
}

func (h haproxy) config(addr string) string {
	mode, balance := "http", "first"
	if h.tcp {
		mode = "tcp"
	}
	if h.inTurn {
		balance = "roundrobin"
	}
	// Its checks only connect, as they do by default, so a frozen back end passes them.
	text := fmt.Sprintf(`global
  nbthread 1
  maxconn 200
listen api
  bind %s
  mode %s
  balance %s
  option redispatch 1
  timeout connect 5s
  timeout client 10m
  timeout server %dms
`, addr, mode, balance, cmp.Or(h.timeout, 10*time.Minute).Milliseconds())
	if h.socket != "" {
		text += fmt.Sprintf("  bind unix@%s\n", h.socket)
	}
	for _, s := range h.backEnds {
		text += fmt.Sprintf("  server %s %s check inter 1s fall 1\n", s.Name, s.HTTP)
	}
	return text
}
