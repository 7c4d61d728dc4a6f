package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/punctual/punctual/rpc"
)

// identifyHTTP finds the product behind an HTTP port, and returns a probe made with that product's settings.
func (c *checkup) identifyHTTP(ctx context.Context, found *probe) (*probe, *product, *Problem) {
	if found.err != nil {
		// The certificate proves nothing, but it can tell which product's variables to advise on.
		if named := slices.IndexFunc(c.target.products, func(p *product) bool { return regionOfServer(found.server[0], p) != "" }); named >= 0 {
			return c.withSettingsOf(ctx, c.target.products[named], found), nil, nil
		}
		if p := found.product; c.target.isHTTPS() && c.config.Product == "" && !p.hasSettings() {
			c.row.warn("the fix is for %s; for %s's variables, give -product", p.spec.Name, p.spec.Other().Name)
		}
		return found, nil, nil
	}
	p, problem := c.askProduct(ctx, found)
	if p == nil {
		return found, nil, problem
	}
	return c.withSettingsOf(ctx, p, found), p, nil
}

func (c *checkup) withSettingsOf(ctx context.Context, p *product, found *probe) *probe {
	if p == found.product || !found.secure {
		found.product = p
		return found
	}
	again := &probe{protocol: protocolHTTP, secure: true, product: p, done: make(chan struct{})}
	if c.try(ctx, again); !again.recognised() {
		again.certificates = found.certificates
	}
	return again
}

// askProduct asks for each product's list of regions, which needs no token. An agent that
// has no server fails on its own product's path, but still says "not found" to the other's.
func (c *checkup) askProduct(ctx context.Context, found *probe) (*product, *Problem) {
	var errs [2]error
	var status [2]int
	for i, p := range c.target.products {
		a, err := c.get(ctx, found.httpTLS(), p.regionsPath)
		status[i], errs[i] = a.status, cmp.Or(err, a.decode(new([]string)))
	}
	for i, p := range c.target.products {
		troubled := errors.Is(errs[i], errSilent) || status[i] >= http.StatusInternalServerError || status[i] == http.StatusTooManyRequests
		if other := 1 - i; errs[i] == nil && errs[other] != nil || troubled && status[other] == http.StatusNotFound {
			return p, nil
		}
	}
	if errors.Is(errs[0], rpc.ErrRateLimited) {
		return nil, &Problem{stepProtocol, errs[0].Error(), fixRateLimit}
	}
	return nil, &Problem{stepProtocol, fmt.Sprintf("this is an HTTP server, but neither Nomad nor Consul answers; %s gives: %v",
		c.target.products[0].regionsPath, cmp.Or(errs[0], errors.New("a list, as does the other product's path"))),
		"give the API's own address and path; if this is a proxy, check its back end; " + c.usualPort(nil)}
}
