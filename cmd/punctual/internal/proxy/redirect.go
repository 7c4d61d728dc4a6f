package proxy

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/punctual/punctual/internal/input"
)

// redirectToProxy turns a redirect to one of the servers into a path, so that the client follows it through the proxy.
func redirectToProxy(header http.Header, servers []input.API) {
	to, err := url.Parse(header.Get("Location"))
	if err != nil || to.Host == "" {
		return
	}
	to.Scheme = cmp.Or(to.Scheme, "http")
	origin, _ := input.Origin(to)
	if slices.ContainsFunc(servers, func(s input.API) bool {
		named, _ := input.Origin(s.URL("", ""))
		return named.Address == origin.Address
	}) {
		to.Scheme, to.User, to.Host = "", nil, ""
		header.Set("Location", "/"+strings.TrimLeft(to.String(), "/")) // two slashes would begin a host
	}
}
