package httpapi

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/input"
)

var errOtherPrefix = errors.New("its path has another prefix than httpapi.Config.Servers gives for this host; each cluster needs a transport of its own")

// locate returns the endpoint that u names, and the escaped path within its API.
func (t *Transport) locate(u *url.URL) (named endpoint, path string, listed bool, err error) {
	if named, err = t.endpointOf(u); err != nil {
		return named, "", false, err
	}
	path = cmp.Or(u.EscapedPath(), "/")
	server, listed := t.listedAs(named)
	if listed {
		named = server
	}
	beneathPrefix := strings.HasPrefix(path, named.Prefix+"/")
	if beneathPrefix {
		path = path[len(named.Prefix):]
	}
	more, path := dialect.SplitPrefix(path)
	switch more = strings.TrimRight(more, "/"); { // an address that ends in a slash leaves two
	case more == "":
		return named, path, listed, nil
	case input.IsWebUI(more):
		return named, "", false, input.ErrWebUI
	case !beneathPrefix:
		return named, "", false, errOtherPrefix
	}
	named.Prefix += more // a gateway may have another cluster there
	return named, path, false, nil
}

// spelling is how a request wrote an endpoint.
type spelling struct {
	scheme, host string
	endpoint     endpoint
}

// endpointOf remembers the last host, since most programs name only one.
func (t *Transport) endpointOf(u *url.URL) (endpoint, error) {
	if last := t.lastHost.Load(); last != nil && last.host == u.Host && last.scheme == u.Scheme {
		return last.endpoint, nil
	}
	e, err := endpointOf(u)
	if err == nil {
		t.lastHost.Store(&spelling{u.Scheme, u.Host, e})
	}
	return e, err
}

// listedAs finds the entry of Servers for a host. A request for https never matches a host without TLS,
// and has TLS spoken over a socket file.
func (t *Transport) listedAs(named endpoint) (endpoint, bool) {
	// Given unix://, nomad/api asks for http://127.0.0.1.
	meansSocket := named.isLoopback() && named.Port == input.DefaultPort(named.Secure)
	var found endpoint
	for _, e := range slices.Backward(t.servers) {
		switch {
		case e.IsSocket() && meansSocket:
			found = e
			found.Secure = named.Secure
		case named.Secure && !e.Secure:
		case e.Address == named.Address:
			return e, true
		case e.sameAgent(named):
			found = e
		}
	}
	return found, found != endpoint{}
}

// keyFor returns the key of the servers that may answer r.
func (t *Transport) keyFor(named endpoint, listed bool, r *request) (key clusterKey, err error) {
	key.named, key.listed = named, listed
	hosts := t.servers
	switch {
	case !listed && !r.api.Product.IsConsul():
		key.named, hosts = t.env.nomadSocketFor(named), []endpoint{named}
	case !listed:
		hosts = []endpoint{named}
	case r.local, r.Holder, len(hosts) == 1:
	case r.hasToken, r.api.Product.IsNomad():
		key.reach = anyListed
	default:
		key.reach = anyWithoutACLs
	}
	if named.Secure || key.reach != onlyNamed && slices.ContainsFunc(hosts, func(e endpoint) bool { return e.Secure }) {
		key.named.trust, err = t.env.trustFor(r, hosts)
	}
	return key, err
}

// serversFor returns the endpoints that a key stands for. If TLS is spoken over the named socket file, it is spoken to all.
func (t *Transport) serversFor(key clusterKey) []endpoint {
	if key.reach == onlyNamed {
		return []endpoint{key.named}
	}
	var servers []endpoint
	allSecure := key.named.Secure && key.named.IsSocket()
	for _, e := range t.servers {
		e.trust = key.named.trust
		if e.Secure = e.Secure || e.IsSocket() && allSecure; e.Secure || !allSecure {
			servers = append(servers, e)
		}
	}
	return servers
}

func (t *Transport) sameCluster(from, to *url.URL) bool {
	a, errFrom := endpointOf(from)
	b, errTo := endpointOf(to)
	_, fromListed := t.listedAs(a)
	_, toListed := t.listedAs(b)
	return errFrom == nil && errTo == nil && (a.sameAgent(b) && a.Secure == b.Secure || fromListed && toListed)
}
