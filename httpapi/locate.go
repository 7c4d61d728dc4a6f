package httpapi

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// locate returns the endpoint that u names, and the escaped path within its API.
func (t *Transport) locate(u *url.URL) (named endpoint, path string, listed bool, err error) {
	if named, err = endpointOf(u); err != nil {
		return named, "", false, err
	}
	path = cmp.Or(u.EscapedPath(), "/")
	if server, ok := t.listedAs(named); ok {
		if strings.HasPrefix(path, server.prefix+"/") {
			path = path[len(server.prefix):]
		}
		return server, path, true, nil
	}
	if at := strings.Index(path, "/v1/"); at > 0 {
		named.prefix, path = path[:at], path[at:]
	}
	return named, path, false, nil
}

// listedAs finds the entry of Servers for a host. A request for https never matches one without TLS.
func (t *Transport) listedAs(named endpoint) (endpoint, bool) {
	// Given unix://, nomad/api asks for http://127.0.0.1.
	meansSocket := named.Port == "80" && (named.Host == "localhost" || named.Host == "127.0.0.1")
	at := slices.IndexFunc(t.servers, func(e endpoint) bool {
		return (e.Address == named.Address || e.isSocket() && meansSocket) && (e.secure || !named.secure)
	})
	if at < 0 {
		return endpoint{}, false
	}
	return t.servers[at], true
}

func (t *Transport) sameCluster(from, to *url.URL) bool {
	a, errFrom := endpointOf(from)
	b, errTo := endpointOf(to)
	_, fromListed := t.listedAs(a)
	_, toListed := t.listedAs(b)
	return errFrom == nil && errTo == nil && (a == b || fromListed && toListed)
}
