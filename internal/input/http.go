package input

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

// API is where one server's HTTP API is.
type API struct {
	route.Address // of a socket file, if it has no port
	Secure        bool
	Prefix        string // escaped, and with no slash at its end
}

// IsSocket reports whether the API is served on a socket file.
func (a API) IsSocket() bool { return a.Port == "" }

// URL returns the address of an API path, which is escaped already.
func (a API) URL(path, query string) *url.URL {
	u := &url.URL{Scheme: "http", Host: a.String(), RawPath: a.Prefix + path, RawQuery: query}
	u.Path, _ = url.PathUnescape(u.RawPath) // both parts came from EscapedPath
	if a.Secure {
		u.Scheme = "https"
	}
	if a.IsSocket() {
		u.Host = "localhost"
	} else if a.Port == DefaultPort(a.Secure) {
		u.Host = strings.TrimSuffix(u.Host, ":"+a.Port)
	}
	return u
}

// DefaultPort is that of a URL which names none.
func DefaultPort(secure bool) string {
	if secure {
		return "443"
	}
	return "80"
}

// Origin returns the scheme, host and port of u, in their one spelling.
func Origin(u *url.URL) (a API, err error) {
	if u.Scheme != "http" && u.Scheme != "https" {
		return a, fmt.Errorf("the scheme is %q, not http or https", u.Scheme)
	}
	a.Secure = u.Scheme == "https"
	a.Address, err = route.NewAddress(u.Hostname(), cmp.Or(u.Port(), DefaultPort(a.Secure)))
	return a, err
}

// SocketFile returns the path in unix:///path.
func SocketFile(text string) (path string, ok bool) {
	scheme, path, ok := strings.Cut(text, "://")
	return path, ok && strings.EqualFold(scheme, "unix")
}

// HasScheme tells a URL from host:port.
func HasScheme(text string) bool { return strings.Contains(text, "://") }

// HTTPServers drops duplicates. Its errors call the list by the given name, and quote no address, since a URL
// can hold a password or a token. withTLS says that TLS is set up, so that an address needs its scheme.
func HTTPServers(name string, texts []string, withTLS bool) ([]API, error) {
	var servers []API
	for i, text := range texts {
		for _, item := range List(text) {
			a, err := HTTPServer(item)
			switch {
			case err != nil:
			case !HasScheme(item) && withTLS:
				err = errors.New("TLS is set up, and the address has no scheme; begin it with https:// or http://")
			case !HasScheme(item) && consulMayUseTLS():
				err = errors.New("CONSUL_HTTP_SSL is set, and the address has no scheme; begin it with https:// or http://")
			case slices.Contains(servers, a):
				continue
			case slices.ContainsFunc(servers, func(o API) bool { return !o.IsSocket() && !a.IsSocket() && o.Secure != a.Secure }):
				err = errors.New("http and https are mixed, so a token meant for TLS could be sent without it")
			case slices.ContainsFunc(servers, func(o API) bool { return o.Address == a.Address }):
				err = errors.New("its host and port are listed already, with another path")
			}
			if err != nil {
				return nil, fmt.Errorf("%s[%d]: %w", name, i, err)
			}
			servers = append(servers, a)
		}
	}
	if len(servers) == 0 && len(texts) > 0 {
		return nil, fmt.Errorf("%s[0]: the address is empty", name)
	}
	return servers, nil
}

func consulMayUseTLS() bool {
	on, err := EnvBool("CONSUL_HTTP_SSL", false)
	return on || err != nil
}

// HTTPServer reads a URL, unix:///path, or host:port, which stands for http://host:port.
func HTTPServer(text string) (a API, err error) {
	if path, ok := SocketFile(text); ok && path != "" {
		return API{Address: route.Address{Host: path}}, nil
	}
	bare := !HasScheme(text)
	if bare {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil, bare && u.Port() == "":
		return a, errors.New("write the address as http://host:port, https://host:port or unix:///path")
	case u.User != nil:
		return a, errors.New("an address has no user name; give credentials to the client that makes the requests")
	case strings.Contains(u.Path, "://"):
		return a, errors.New("this is a list; separate its addresses by commas")
	}
	if a, err = Origin(u); err == nil {
		a.Prefix, err = prefixOf(u)
	}
	return a, err
}

const howToForcePrefix = "if a gateway does serve the API beneath that path, list it in httpapi.Config.Servers with /v1 at its end"

// ErrWebUI is the error for a prefix of which [IsWebUI] is true.
var ErrWebUI = errors.New("the address is a page of the web UI, which answers writes with 200 and drops them; leave out /ui and what follows, or, " + howToForcePrefix)

// IsWebUI reports whether a prefix of the API's paths is a page of the web UI.
func IsWebUI(prefix string) bool { return strings.Contains(prefix+"/", "/ui/") }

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
	if IsWebUI(prefix) {
		return "", ErrWebUI
	}
	if _, api := dialect.SplitPrefix(prefix); dialect.IsKnownPath(api) {
		return "", errors.New("the address is that of one API call; leave out /v1 and what follows, or, " + howToForcePrefix)
	}
	return prefix, nil
}
