package doctor

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/punctual/punctual/internal/socket"
)

type protocol string

const (
	protocolRPC    protocol = "RPC"
	protocolHTTP   protocol = "HTTP"
	protocolGossip protocol = "gossip"
)

// probe is one guess at what listens on a port, tried on one connection with no token.
type probe struct {
	protocol protocol
	secure   bool
	// product is the dialect for RPC. For HTTPS, it says only whose TLS settings are used.
	product *product

	done chan struct{} // closed once the fields below are set
	err  error
	certificates
}

// recognised reports whether the guess was right. A server shows its certificate only after the right opening bytes.
func (p *probe) recognised() bool { return p.err == nil || len(p.server) > 0 }

func (p *probe) access() access {
	if p.protocol == protocolRPC {
		return p.product.rpc
	}
	return p.product.http
}

// probes returns every guess. Those that agree with the settings are also in intended.
func (c *checkup) probes() (all, intended []*probe) {
	add := func(protocol protocol, secure bool, product *product, wanted bool) {
		p := &probe{protocol: protocol, secure: secure, product: product, done: make(chan struct{})}
		if all = append(all, p); wanted && protocol == c.target.protocol() {
			intended = append(intended, p)
		}
	}
	if !c.target.isSocket() {
		for _, p := range c.target.products {
			add(protocolRPC, true, p, p.tlsVar != "")
			add(protocolRPC, false, p, p.tlsVar == "")
		}
		for _, p := range c.target.products {
			add(protocolHTTP, true, p, c.target.isHTTPS())
		}
	}
	add(protocolHTTP, false, c.target.products[0], !c.target.isHTTPS())
	add(protocolGossip, false, nil, false) // last, as other ports wait in silence for more than it sends
	return all, intended
}

// identify returns the probe that found what listens, or else the likeliest one. A wrong
// guess leaves an error in the server's log, so the likeliest has a head start.
func (c *checkup) identify(ctx context.Context) *probe {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	all, intended := c.probes()
	likeliest := intended[0]
	running.Go(func() { c.try(ctx, likeliest) })
	select {
	case <-likeliest.done:
		if likeliest.err == nil {
			return likeliest
		}
	case <-time.After(c.config.Timeout / 4):
	}
	for _, p := range all {
		if p != likeliest {
			running.Go(func() { c.try(ctx, p) })
		}
	}

	for _, p := range intended {
		if <-p.done; p.err == nil {
			return p
		}
	}
	for _, p := range slices.Concat(intended, all) {
		if <-p.done; p.recognised() {
			return p
		}
	}
	return likeliest
}

func (c *checkup) try(ctx context.Context, p *probe) {
	defer close(p.done)
	ctx, cancel := c.step(ctx)
	defer cancel()
	var secure func() (*tls.Config, error)
	if p.secure {
		secure = p.record(p.access().tls)
	}
	switch p.protocol {
	case protocolRPC:
		p.err = c.pingRPC(ctx, p.product, secure)
	case protocolHTTP:
		p.err = c.pingHTTP(ctx, secure)
	case protocolGossip:
		p.err = c.pingGossip(ctx)
	}
	p.noteFailure(p.err)
}

// converse runs talk on a new connection, which is closed when talk returns or ctx ends.
func (c *checkup) converse(ctx context.Context, talk func(net.Conn) error) error {
	conn, err := c.dial(ctx, "", "")
	if err == nil {
		defer socket.Close(conn, false)
		defer context.AfterFunc(ctx, func() { socket.Close(conn, false) })()
		err = talk(conn)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
