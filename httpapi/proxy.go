package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/punctual/punctual/internal/route"
)

// This file obeys HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Package http reads them, and speaks to the proxy.

// proxyFor returns the proxy through which e is reached, or nil. The URL may hold a password.
func (t *Transport) proxyFor(e endpoint) (*url.URL, error) {
	if t.outer.Proxy == nil || e.IsSocket() {
		return nil, nil
	}
	return t.outer.Proxy(&http.Request{Method: http.MethodGet, URL: e.URL("/", ""), Header: http.Header{}})
}

func (t *Transport) usesProxy(e endpoint) bool {
	proxy, err := t.proxyFor(e)
	return proxy != nil || err != nil
}

// resolverFor leaves a name to its proxy, which may be the only one that can resolve it.
func (t *Transport) resolverFor(endpoints []endpoint) func(context.Context, string) ([]string, error) {
	if t.config.Resolve == nil {
		return nil
	}
	return func(ctx context.Context, host string) ([]string, error) {
		if slices.ContainsFunc(endpoints, func(e endpoint) bool { return e.Host == host && t.usesProxy(e) }) {
			return []string{host}, nil
		}
		return t.config.Resolve(ctx, host)
	}
}

var proxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

func proxyAddress(proxy *url.URL) string {
	return net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), proxyPorts[proxy.Scheme]))
}

// tunnelRefusal is a proxy's answer to CONNECT.
type tunnelRefusal struct {
	proxy  string
	status int
}

func (r tunnelRefusal) Error() string {
	return fmt.Sprintf("the proxy %s answered %d %s; see HTTPS_PROXY and NO_PROXY", r.proxy, r.status, http.StatusText(r.status))
}

func tunnelCheck(proxy string) func(*http.Response) error {
	return func(reply *http.Response) error {
		switch status := reply.StatusCode; {
		case status == http.StatusOK:
			return nil
		case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
			return tunnelRefusal{proxy, status}
		default:
			return route.Permanent(tunnelRefusal{proxy, status})
		}
	}
}
