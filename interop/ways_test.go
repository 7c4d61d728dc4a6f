package interop_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/child"
)

// A way is how a program reaches a cluster.
type way string

const (
	byPlain   way = "plain"
	byHTTPAPI way = "httpapi"
	byProxy   way = "proxy"
)

var allWays = []way{byPlain, byHTTPAPI, byProxy}

// A route is what an official client is given.
type route struct {
	address string
	http    *http.Client
}

// route has default settings, and so takes its certificates from the variables. The plain client gets only the first of servers.
func (c *cluster) route(t *testing.T, w way, servers ...string) route {
	t.Helper()
	switch w {
	case byHTTPAPI:
		return route{servers[0], newTransport(t, httpapi.Config{Servers: servers}).Client()}
	case byProxy:
		args := []string{"-servers", strings.Join(servers, ",")}
		if !c.https {
			return route{startProxy(t, nil, args...), plain}
		}
		prefix := strings.ToUpper(c.product.String()) + "_"
		env := slices.DeleteFunc(os.Environ(), func(v string) bool { return !strings.HasPrefix(v, prefix) })
		return route{startProxy(t, env, append(args, "-tls", c.product.String(), "-lend-certificate")...), plain}
	default:
		return route{servers[0], plain}
	}
}

func (c *cluster) routes(t *testing.T, servers ...string) map[way]route {
	t.Helper()
	routes := map[way]route{}
	for _, w := range allWays {
		routes[w] = c.route(t, w, servers...)
	}
	return routes
}

// forEachWay runs test for all ways at once, and returns when they have ended.
func forEachWay(t *testing.T, routes map[way]route, test func(*testing.T, route)) {
	var running sync.WaitGroup
	for w, r := range routes {
		running.Go(func() { t.Run(string(w), func(t *testing.T) { test(t, r) }) })
	}
	running.Wait()
}

// commandDir holds the command once a test has needed it. TestMain makes and removes it.
var commandDir string

var buildCommand = sync.OnceValues(func() (string, error) {
	path := filepath.Join(commandDir, "punctual")
	if output, err := exec.Command("go", "build", "-C", "..", "-buildvcs=false", "-o", path, "./cmd/punctual").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
})

func runProxy(t *testing.T, env []string, args ...string) child.Program {
	t.Helper()
	path, err := buildCommand()
	require.NoError(t, err)
	return child.ForTest(t, env, path, append([]string{"proxy", "-listen", "127.0.0.1:0"}, args...)...)
}

var listening = regexp.MustCompile(`msg=listening address=(\S+)\s`)

// startProxy returns the URL of a running punctual proxy.
func startProxy(t *testing.T, env []string, args ...string) string {
	t.Helper()
	proxy := runProxy(t, env, args...)
	require.Eventually(t, func() bool { return proxy.Status() != "" || listening.MatchString(proxy.Output()) }, time.Minute, 20*time.Millisecond)
	require.Empty(t, proxy.Status(), "the proxy has ended")
	return "http://" + listening.FindStringSubmatch(proxy.Output())[1]
}
