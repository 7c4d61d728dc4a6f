package client_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/clustertest"
	"github.com/punctual/punctual/rpc"
)

const (
	insideNamespace = "PUNCTUAL_TEST_INSIDE_NAMESPACE"
	namespaceDone   = "the namespace test ran to its end"
)

// TestAbandonedWritesUnderRealPacketLoss runs itself again in a network namespace
// of its own, where it drops packets on that namespace's loopback.
func TestAbandonedWritesUnderRealPacketLoss(t *testing.T) {
	if os.Getenv(insideNamespace) == "" {
		rerunInNamespace(t)
		return
	}
	const each = 10
	command(t, "ip", "link", "set", "lo", "up")
	w := newWorld(t, clustertest.Config{Servers: 1, TCP: true})
	server := w.Addrs()[0]
	proxy := startProxy(t, server)

	quick := func(c *client.Config) { c.KeepAlive = time.Second }
	ordinaryClose := func(c *client.Config) {
		c.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			return struct{ net.Conn }{conn}, err // hides SetLinger
		}
	}
	writers := map[string]*client.Client{}
	for i := range each {
		writers[fmt.Sprint("direct ", i)] = w.Client(quick)
		writers[fmt.Sprint("impatient ", i)] = w.Client(quick)
		writers[fmt.Sprint("control ", i)] = w.Client(quick, ordinaryClose)
		writers[fmt.Sprint("proxied ", i)] = w.Client(quick, only(proxy))
	}
	// A parked poll keeps each connection fresh, so that no write is held back by a ping.
	var polls sync.WaitGroup
	pollCtx, endPolls := context.WithCancel(t.Context())
	for _, c := range writers {
		polls.Go(func() { timed(pollCtx, c, get, w.pollFor(time.Minute)) })
	}
	require.Eventually(t, func() bool { return w.Stats().Parked == len(writers) }, 20*time.Second, 10*time.Millisecond)

	_, port, _ := net.SplitHostPort(server)
	command(t, "nft", "add table inet cut { chain in { type filter hook input priority 0; tcp dport "+port+" drop; tcp sport "+port+" drop; }; }")
	var writes sync.WaitGroup
	var mu sync.Mutex
	unknown := map[string]int{}
	for name, c := range writers {
		writes.Go(func() {
			kind, patience := strings.Fields(name)[0], 3*time.Second
			if kind == "impatient" { // it gives up before the connection is known to be dead
				patience = 200 * time.Millisecond
			}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			_, err := client.Call(ctx, c, put, putRequest{Value: kind})
			assert.Error(t, err)
			if rpc.OutcomeOf(err) == rpc.Unknown {
				mu.Lock()
				defer mu.Unlock()
				unknown[kind]++
			}
		})
	}
	endPolls()
	polls.Wait()
	writes.Wait()
	time.Sleep(3 * time.Second)
	require.Empty(t, w.values.Get(), "nothing crosses the partition")
	// The server's data stays cut off: a late byte of it would reset a closed socket, and so save its write from landing.
	command(t, "nft", "flush chain inet cut in; add rule inet cut in tcp sport "+port+" tcp flags & psh == psh drop")

	landed := func(kind string) int { return strings.Count(strings.Join(w.values.Get(), " "), kind) }
	// The kernel sends all that it still holds on one schedule, so the control shows how long to wait.
	waiting := func(kind string) bool { return landed(kind) < unknown[kind] }
	for end := time.Now().Add(20 * time.Second); (waiting("control") || waiting("proxied")) && time.Now().Before(end); {
		time.Sleep(50 * time.Millisecond)
	}
	time.Sleep(time.Second)
	for kind, lands := range map[string]bool{"direct": false, "impatient": false, "control": true, "proxied": true} {
		t.Logf("%s: %d of %d Unknown writes landed", kind, landed(kind), unknown[kind])
		assert.Positive(t, unknown[kind], kind)
		assert.Equal(t, lands, landed(kind) > 0, kind)
	}
	fmt.Println(namespaceDone)
}

func rerunInNamespace(t *testing.T) {
	unshare := []string{"--user", "--map-root-user", "--net"}
	if out, err := exec.Command("unshare", append(unshare, "sh", "-c", "ip link set lo up && nft add table inet probe")...).CombinedOutput(); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatalf("CI needs unshare, ip, nft and user namespaces: %v: %s", err, out)
		}
		t.Skipf("needs unshare, ip, nft and user namespaces: %v: %s", err, out)
	}
	child := exec.CommandContext(t.Context(), "unshare", append(unshare, os.Args[0], "-test.v", "-test.timeout=2m", "-test.run=^"+t.Name()+"$")...)
	child.Env = append(os.Environ(), insideNamespace+"=1")
	out, err := child.CombinedOutput()
	t.Logf("%s", out)
	require.NoError(t, err)
	require.Contains(t, string(out), namespaceDone)
}

func command(t *testing.T, name string, args ...string) {
	out, err := exec.Command(name, args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// startProxy forwards TCP as a load balancer does: when one side goes, it closes the other in the ordinary way.
func startProxy(t *testing.T, server string) string {
	var workers sync.WaitGroup
	t.Cleanup(workers.Wait)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	workers.Go(func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			workers.Go(func() {
				defer front.Close()
				back, err := new(net.Dialer).DialContext(t.Context(), "tcp", server)
				if err != nil {
					return
				}
				defer back.Close()
				defer context.AfterFunc(t.Context(), func() { front.Close() })()
				workers.Go(func() { _, _ = io.Copy(front, back) })
				_, _ = io.Copy(back, front)
			})
		}
	})
	return listener.Addr().String()
}
