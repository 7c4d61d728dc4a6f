package client

import (
	"bytes"
	"slices"

	"github.com/punctual/punctual/internal/header"
)

// named is the region and the tokens that a request names. It never changes.
type named struct {
	region  string
	secrets []string
}

// namedIn reads the encoded request, since the caller may have set them itself, in a type that the client
// knows nothing of. Most requests name the same as the last, and then share its result.
func (c *Client) namedIn(request []byte) *named {
	var region []byte
	secrets := make([][]byte, 0, 4)
	for key, value := range header.Strings(request) {
		if string(key) == c.spec.RegionField {
			region = value
		} else if isSecretField(key) {
			secrets = append(secrets, value)
		}
	}
	same := func(a string, b []byte) bool { return a == string(b) }
	if last := c.lastNamed.Load(); last != nil && same(last.region, region) && slices.EqualFunc(last.secrets, secrets, same) {
		return last
	}
	n := &named{region: string(region)}
	for _, secret := range secrets {
		n.secrets = append(n.secrets, string(secret))
	}
	c.lastNamed.Store(n)
	return n
}

func isSecretField(name []byte) bool {
	return bytes.HasSuffix(name, []byte("Token")) && string(name) != "NextToken" || bytes.Contains(name, []byte("Secret"))
}
