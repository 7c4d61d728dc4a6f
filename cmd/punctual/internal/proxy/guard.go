package proxy

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// refusal returns why a request that arrived at local is not served, or 0. The proxy lends its
// certificate, and any web page can make a browser send requests to loopback.
func (p *Proxy) refusal(r *http.Request, local net.Addr) (status int, reason string) {
	// A page's images and links have no Origin. "none" is an address that the user typed.
	site := r.Header.Get("Sec-Fetch-Site")
	switch {
	case r.Method == http.MethodConnect:
		return http.StatusMethodNotAllowed, "CONNECT is not served; give the proxy's address as the API's, not as HTTP_PROXY"
	case r.Header["Origin"] != nil, site != "" && site != "none":
		return http.StatusForbidden, "requests from web pages are not served, and this one has an Origin or a Sec-Fetch-Site header"
	case !p.isOwnHost(r.Host, local): // that of the URL, if the request has a whole one
		return http.StatusForbidden, fmt.Sprintf("the host %.100q is not the proxy's own; if it should be, add its name to -hosts", r.Host)
	default:
		return 0, ""
	}
}

// isOwnHost looks up no name, since a web page's owner can make theirs stand for any address.
func (p *Proxy) isOwnHost(hostPort string, local net.Addr) bool {
	u := url.URL{Host: hostPort}
	host, port := u.Hostname(), u.Port()
	if hostPort == "" || slices.ContainsFunc(p.hosts, func(own string) bool { return strings.EqualFold(own, host) }) {
		return true
	}
	tcp, ok := local.(*net.TCPAddr)
	if !ok { // Consul's client gives the file's name as the host, if that has no slash
		return isLoopback(host) && port == "" || hostPort == p.listen.file
	}
	if port != "" && port != strconv.Itoa(tcp.Port) {
		return false
	}
	return tcp.IP.Equal(net.ParseIP(host)) || tcp.IP.IsLoopback() && isLoopback(host) || host != "" && strings.EqualFold(host, p.listen.host)
}
