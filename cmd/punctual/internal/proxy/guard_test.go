package proxy_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheProxysOwnHostIsServed(t *testing.T) {
	for name, c := range map[string]struct {
		setup
		own, foreign []string
	}{
		"loopback": {
			own:     []string{ownHost, "127.0.0.1", "localhost:8501", "LocalHost", "[::1]:8501", ""},
			foreign: []string{"other.test:8501", "localhost.other.test:8501", "127.0.0.1.other.test", "127.0.0.1:8500", "0.0.0.0:8501", "a:1", ":8501"},
		},
		"with -hosts": {
			setup:   setup{hosts: []string{"proxy.test", "localhost"}},
			own:     []string{ownHost, "Proxy.test:80", "localhost:9000"},
			foreign: []string{"other.proxy.test", "127.0.0.1:9000"},
		},
		"a socket file": {
			setup:   setup{listen: "unix://proxy.sock"},
			own:     []string{"", "localhost", "127.0.0.1", "proxy.sock"},
			foreign: []string{"other.test", "127.0.0.1:8500"},
		},
		"every interface": {
			setup:   setup{listen: ":8501", local: "192.0.2.1:8501"},
			own:     []string{"192.0.2.1:8501"},
			foreign: []string{"192.0.2.2:8501", "other.test:8501", "localhost:8501", ":8501"},
		},
		"a name": {
			setup:   setup{listen: "proxy.test:8501", local: "192.0.2.1:8501"},
			own:     []string{"proxy.test:8501", "192.0.2.1:8501"},
			foreign: []string{"other.test:8501"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorldWith(t, c.setup, func(t *testing.T, w *world) {
				for _, host := range c.foreign {
					reply, body := w.get("/v1/jobs", "Host: "+host)
					assert.Equal(t, http.StatusForbidden, reply.StatusCode, host)
					assert.Contains(t, body, "-hosts", host)
				}
				assert.Empty(t, w.seen())
				for _, host := range c.own {
					reply, _ := w.get("/v1/jobs", "Host: "+host)
					assert.Equal(t, http.StatusOK, reply.StatusCode, host)
				}
			})
		})
	}
}

func TestWebPagesAreRefused(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for _, header := range []string{
			"Origin: http://other.test", "Origin: http://" + ownHost, "Origin: null", "Origin: ",
			"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site",
		} {
			for _, x := range []*exchange{
				w.send("GET /v1/jobs", "", header), w.put("/v1/kv/key", header), w.send("GET /v1/exec", "", append(upgrade, header)...),
			} {
				reply, body := x.reply()
				assert.Equal(t, http.StatusForbidden, reply.StatusCode, header)
				assert.Contains(t, body, "web pages", header)
			}
		}
		assert.Empty(t, w.seen())

		for _, header := range []string{"Sec-Fetch-Site: none", "Sec-Fetch-Mode: cors"} { // the address bar, and Node.js
			reply, _ := w.get("/v1/jobs", header)
			assert.Equal(t, http.StatusOK, reply.StatusCode, header)
		}
	})
}

// The world fails the test at a dial to any other host.
func TestRequestCannotChooseItsServer(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for line, status := range map[string]int{
			"GET http://other.test/v1/jobs?token=secret": http.StatusForbidden,
			"GET http://b:1/v1/jobs":                     http.StatusForbidden,
			"CONNECT other.test:443":                     http.StatusMethodNotAllowed,
			"CONNECT " + ownHost:                         http.StatusMethodNotAllowed,
		} {
			reply, body := w.send(line, "").reply()
			assert.Equal(t, status, reply.StatusCode, line)
			assert.NotContains(t, body+w.logged(), "secret")
		}
		assert.Empty(t, w.seen())

		for target, want := range map[string]string{
			"https://user:password@" + ownHost + "/v1/jobs": "/v1/jobs",
			"//other.test/v1/jobs":                          "//other.test/v1/jobs",
		} {
			w.get(target)
			requests := w.seen()
			last := requests[len(requests)-1]
			assert.Equal(t, "a:1 "+want, last.Host+" "+last.RequestURI)
			assert.Empty(t, last.Header.Get("Authorization"))
		}
	})
}
