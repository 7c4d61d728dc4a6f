package dialect

import (
	"net/textproto"
	"net/url"
	"slices"
	"strings"
)

// Tokens returns the secrets of an HTTP request. An error can quote a reply, even a malformed one, which can quote the request.
func Tokens(fields map[string][]string, params url.Values) []string {
	header := textproto.MIMEHeader(fields)
	_, credentials, _ := strings.Cut(header.Get("Authorization"), " ")
	return slices.Concat(header.Values("X-Nomad-Token"), header.Values("X-Consul-Token"), params["token"], []string{credentials})
}
