package proxy

import (
	"net/http"
	"net/url"
	"strings"
)

// server is an entry of [httpapi.Config].Servers.
type server struct {
	url  *url.URL // as a request names it
	file string   // of a socket
}

// parseServer takes an address that httpapi has accepted.
func parseServer(text string, socketTLS bool) (server, error) {
	text = strings.TrimSpace(text)
	if scheme, file, _ := strings.Cut(text, "://"); strings.EqualFold(scheme, "unix") {
		s := server{&url.URL{Scheme: "http", Host: "localhost"}, file}
		if socketTLS {
			s.url.Scheme = "https"
		}
		return s, nil
	}
	u, err := url.Parse(text)
	return server{url: u}, err
}

func portOf(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	default:
		return "80"
	}
}

// redirectToProxy turns a redirect to one of the servers into a path, so that the client follows it through the proxy.
func redirectToProxy(header http.Header, servers []server) {
	to, err := url.Parse(header.Get("Location"))
	if err != nil || to.Host == "" {
		return
	}
	for _, s := range servers {
		if strings.EqualFold(to.Hostname(), s.url.Hostname()) && portOf(to) == portOf(s.url) {
			to.Scheme, to.User, to.Host = "", nil, ""
			header.Set("Location", "/"+strings.TrimLeft(to.String(), "/")) // two slashes would begin a host
			return
		}
	}
}
