package doctor

import (
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/punctual/punctual/internal/input"
	"github.com/punctual/punctual/internal/route"
)

// target is one entry of Config.Servers.
type target struct {
	route.Address
	text string   // its one spelling
	url  *url.URL // nil for RPC

	products products // the likelier first
	// besideHTTPS is set if any entry is an https one, which shows that tokens are meant for TLS.
	besideHTTPS bool
}

func (t *target) isSocket() bool { return t.Port == "" }

func (t *target) isHTTPS() bool { return t.url != nil && t.url.Scheme == "https" }

func (t *target) protocol() protocol {
	if t.url == nil {
		return protocolRPC
	}
	return protocolHTTP
}

// parseTargets drops duplicates. Its errors name the command's flags.
func parseTargets(config Config, all products) ([]*target, error) {
	switch {
	case len(config.Servers) == 0:
		return nil, errors.New(`no servers: set -servers or PUNCTUAL_SERVERS to RPC addresses (10.0.0.1:4647) or HTTP ones (http://10.0.0.1:4646, "$NOMAD_ADDR")`)
	case config.Product != "" && !slices.ContainsFunc(all, func(p *product) bool { return p.Domain == config.Product }):
		return nil, fmt.Errorf("-product is %q, not nomad or consul", config.Product)
	}
	var targets []*target
	for i, text := range config.Servers {
		t, err := parseTarget(input.Clean(text), all.likeliestFirst(config.Product, "")[0])
		if err != nil {
			return nil, fmt.Errorf("server %d in the list: %w", i+1, err)
		}
		t.products = all.likeliestFirst(config.Product, t.Port)
		if !slices.ContainsFunc(targets, func(other *target) bool { return other.text == t.text }) {
			targets = append(targets, t)
		}
	}
	for _, t := range targets {
		t.besideHTTPS = slices.ContainsFunc(targets, (*target).isHTTPS)
	}
	return targets, nil
}

// parseTarget accepts what package client or httpapi does. An RPC address with no port gets that of p.
func parseTarget(text string, p *product) (*target, error) {
	if !input.HasScheme(text) {
		addr, err := input.RPCServer(text, p.spec)
		return &target{Address: addr, text: addr.String()}, err
	}
	api, err := input.HTTPServer(text)
	t := &target{Address: api.Address, text: text, url: api.URL("", "")}
	if !api.IsSocket() {
		t.text = t.url.String()
	}
	return t, err
}
