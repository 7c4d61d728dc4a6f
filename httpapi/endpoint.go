package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/route"
)

// endpoint is where one server's API is.
type endpoint struct {
	route.Address // of a socket file, if it has no port
	secure        bool
	prefix        string // escaped, and with no slash at its end
	trust         *trust // nil unless a product's variables set its TLS up
}

func (e endpoint) isSocket() bool { return e.Port == "" }

// tlsName is what the server's certificate must name, unless the TLS configuration says otherwise.
func (e endpoint) tlsName() string {
	if e.isSocket() {
		return "localhost"
	}
	return e.Host
}

func (e endpoint) isLoopback() bool {
	return e.Host == "localhost" || e.Host == "127.0.0.1" || e.Host == "::1"
}

// sameAgent reports whether two endpoints have one host and port, however each spells the machine's own address.
func (e endpoint) sameAgent(o endpoint) bool {
	return e.Address == o.Address || e.Port == o.Port && e.isLoopback() && o.isLoopback()
}

// url returns the address of an API path, which is escaped already.
func (e endpoint) url(path, query string) *url.URL {
	u := &url.URL{Scheme: "http", Host: e.String(), RawPath: e.prefix + path, RawQuery: query}
	u.Path, _ = url.PathUnescape(u.RawPath) // both parts came from EscapedPath
	if e.secure {
		u.Scheme = "https"
	}
	if e.isSocket() {
		u.Host = "localhost"
	} else if e.Port == defaultPort(e.secure) {
		u.Host = strings.TrimSuffix(u.Host, ":"+e.Port)
	}
	return u
}

func defaultPort(secure bool) string {
	if secure {
		return "443"
	}
	return "80"
}

// endpointOf returns the scheme, host and port of u, in their one spelling.
func endpointOf(u *url.URL) (e endpoint, err error) {
	if u.Scheme != "http" && u.Scheme != "https" {
		return e, fmt.Errorf("the scheme is %q, not http or https", u.Scheme)
	}
	e.secure = u.Scheme == "https"
	e.Address, err = route.NewAddress(u.Hostname(), cmp.Or(u.Port(), defaultPort(e.secure)))
	return e, err
}

// parseServers drops duplicates. Its errors quote no address, since a URL can hold a password or a token.
func parseServers(texts []string) ([]endpoint, error) {
	var servers []endpoint
	for i, text := range texts {
		e, err := parseServer(strings.TrimSpace(text))
		switch {
		case err != nil:
		case slices.Contains(servers, e):
			continue
		case slices.ContainsFunc(servers, func(o endpoint) bool { return !o.isSocket() && !e.isSocket() && o.secure != e.secure }):
			err = errors.New("http and https are mixed, so a token meant for TLS could be sent without it")
		case slices.ContainsFunc(servers, func(o endpoint) bool { return o.Address == e.Address }):
			err = errors.New("its host and port are listed already, with another path")
		}
		if err != nil {
			return nil, fmt.Errorf("httpapi.Config.Servers[%d]: %w", i, err)
		}
		servers = append(servers, e)
	}
	return servers, nil
}

func parseServer(text string) (e endpoint, err error) {
	scheme, rest, ok := strings.Cut(text, "://")
	switch {
	case text == "":
		return e, errors.New("the address is empty")
	case !ok:
		return e, errors.New("the address has no scheme; write it as http://host:port, https://host:port or unix:///path")
	case strings.EqualFold(scheme, "unix") && rest != "":
		return endpoint{Address: route.Address{Host: rest}}, nil
	case strings.Contains(rest, "://"):
		return e, errors.New("this is a list; give each address on its own")
	}
	u, err := url.Parse(text)
	switch {
	case err != nil:
		return e, errors.New("this is not a URL of the form http://host:port")
	case u.User != nil:
		return e, errors.New("an address has no user name; give credentials to the client that makes the requests")
	}
	if e, err = endpointOf(u); err == nil {
		e.prefix, err = prefixOf(u)
	}
	return e, err
}

const howToForcePrefix = "if a gateway does serve the API beneath that path, list it in httpapi.Config.Servers with /v1 at its end"

var errWebUI = errors.New("the address is a page of the web UI, which answers writes with 200 and drops them; leave out /ui and what follows, or, " + howToForcePrefix)

func isWebUI(prefix string) bool { return strings.Contains(prefix+"/", "/ui/") }

// prefixOf returns what comes before the API's paths in a server's address. People copy addresses from the browser and from API calls.
func prefixOf(u *url.URL) (string, error) {
	path := strings.TrimRight(u.EscapedPath(), "/")
	prefix, certain := strings.CutSuffix(path, "/v1")
	switch {
	case !certain && strings.HasPrefix(path+"/", "/ui/"):
		return "", nil
	case u.RawQuery != "" || u.Fragment != "":
		return "", errors.New("an address has no query and no fragment")
	case certain:
		return prefix, nil
	}
	prefix = strings.TrimSuffix(path, "/ui")
	if isWebUI(prefix) {
		return "", errWebUI
	}
	if _, api := dialect.SplitPrefix(prefix); dialect.IsKnownPath(api) {
		return "", errors.New("the address is that of one API call; leave out /v1 and what follows, or, " + howToForcePrefix)
	}
	return prefix, nil
}
