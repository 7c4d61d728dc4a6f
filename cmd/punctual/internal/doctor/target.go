package doctor

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/transport"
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
		t, err := parseTarget(strings.TrimSpace(text), all.likeliestFirst(config.Product, "")[0])
		if err != nil {
			_, why, _ := strings.Cut(err.Error(), "[0]: ") // the library names the place in its list of one
			return nil, fmt.Errorf("server %d in the list: %s", i+1, cmp.Or(why, err.Error()))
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
	scheme, path, isURL := strings.Cut(text, "://")
	if !isURL {
		addrs, err := transport.ParseAddresses("", []string{text}, p.spec)
		if err != nil {
			return nil, err
		}
		return &target{Address: addrs[0], text: addrs[0].String()}, nil
	}

	noVariables := func() (*tls.Config, error) { return new(tls.Config), nil } // their faults have a step of their own
	check, err := httpapi.New(httpapi.Config{Servers: []string{text}, TLS: noVariables})
	if err != nil {
		return nil, err
	}
	defer check.Close()
	if strings.EqualFold(scheme, "unix") {
		return &target{Address: route.Address{Host: path}, text: text, url: &url.URL{Scheme: "http", Host: "localhost"}}, nil
	}
	u, err := url.Parse(text)
	if err != nil {
		return nil, err
	}
	u.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/v1"), "/ui")
	addr, err := route.NewAddress(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
	return &target{Address: addr, text: u.String(), url: u}, err
}
