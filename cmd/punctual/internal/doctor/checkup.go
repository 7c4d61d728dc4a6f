package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/punctual/punctual/rpc"
)

// checkup examines one address, and fills in its row. It stops at the first problem.
type checkup struct {
	config *Config
	target *target
	row    *Row

	// What the client's retries would hide about the poll.
	failedAttempt atomic.Pointer[error]
	didNotWait    atomic.Bool
}

// errSilent is the cause of a step that ran out of time.
var errSilent = errors.New("no answer")

func (c *checkup) step(ctx context.Context) (context.Context, context.CancelFunc) {
	return within(ctx, c.config.Timeout)
}

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w within %v", errSilent, limit))
}

// dial makes every connection of the checkup. Whatever it is asked for, it dials the row's address.
func (c *checkup) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if c.target.isSocket() {
		return c.config.Dial(ctx, "unix", c.row.Address)
	}
	return c.config.Dial(ctx, "tcp", c.row.Address)
}

func (c *checkup) run(ctx context.Context) *Problem {
	if problem := c.connect(ctx); problem != nil {
		return problem
	}
	found := c.identify(ctx)
	if !found.recognised() {
		return c.unrecognised(found.err)
	}
	product, unknown := found.product, (*Problem)(nil)
	if found.protocol == protocolHTTP {
		found, product, unknown = c.identifyHTTP(ctx, found)
	}
	c.describe(found, product)
	if problem := c.wrongPort(found, product); problem != nil {
		return problem
	}
	if problem := cmp.Or(c.checkTLS(found), unknown); problem != nil {
		return problem
	}
	if product == nil { // a handshake failed, and worked when it was tried again
		return &Problem{stepTLS, "only some TLS handshakes succeed", "if this is a load balancer, check each of its back ends"}
	}
	open := c.openRPC
	if found.protocol == protocolHTTP {
		open = c.openHTTP
	}
	server, err := open(ctx, found)
	if err != nil {
		return &Problem{stepProtocol, "a second connection failed: " + err.Error(), "check whether the server is restarting, or at its limit of connections"}
	}
	defer server.close()
	return c.use(ctx, server, found)
}

func (c *checkup) connect(ctx context.Context) *Problem {
	ctx, cancel := c.step(ctx)
	defer cancel()
	start := time.Now()
	err := c.converse(ctx, func(net.Conn) error {
		c.row.TCP = millis(time.Since(start))
		return nil
	})
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // without the address, so that rows share one explanation
	}
	switch {
	case err == nil:
		return nil
	case c.target.isSocket():
		return &Problem{stepTCP, err.Error(), "check that the agent runs, and the socket's path and permissions"}
	case errors.Is(err, syscall.ECONNREFUSED):
		return &Problem{stepTCP, "the connection was refused: nothing listens there", "check that the server runs and binds this address; " + c.usualPort(nil)}
	default:
		return &Problem{stepTCP, err.Error(), "check the address, that the machine is up, and the routes and firewalls on the way"}
	}
}

func (c *checkup) unrecognised(err error) *Problem {
	switch {
	case errors.Is(err, errSilent):
		return &Problem{stepProtocol, "the port takes connections, but gives " + err.Error(),
			"check whether the server is frozen, overloaded or still starting; on a slow link, raise -timeout"}
	case errors.Is(err, rpc.ErrMalformed):
		return &Problem{stepProtocol, "the port answers, but not as Nomad or Consul does", "check the address; " + c.usualPort(nil)}
	default:
		return &Problem{stepProtocol, "the port hangs up on RPC, HTTP and gossip, with TLS and without",
			"if it is the server's, check its limits on connections from one address; if it is a proxy's, check the back end; " + c.usualPort(nil)}
	}
}

// describe records what was found. The product is nil if it is not known.
func (c *checkup) describe(found *probe, p *product) {
	c.row.Protocol, c.row.TLS = string(found.protocol), new(found.secure)
	if p != nil {
		c.row.Product = p.spec.Name
	}
	if found.secure {
		c.describeCertificates(found)
	}
}

// wrongPort compares what was found with the address and the product that the user gave.
func (c *checkup) wrongPort(found *probe, p *product) *Problem {
	whose := "an"
	if p != nil {
		whose = p.spec.Name + "'s"
	}
	switch wanted := c.target.protocol(); {
	case found.protocol == protocolGossip:
		return &Problem{stepProtocol, "this is a gossip port, which only agents use", "change the port; " + c.usualPort(nil)}
	case found.protocol == protocolHTTP && wanted == protocolRPC:
		scheme := map[bool]string{false: "http", true: "https"}[found.secure]
		return &Problem{stepProtocol, fmt.Sprintf("this is %s %s port, not an RPC port", whose, strings.ToUpper(scheme)),
			fmt.Sprintf("change the port; %s. To check the HTTP API instead, put %s:// before the address", c.usualPort(p), scheme)}
	case found.protocol == protocolRPC && wanted == protocolHTTP:
		return &Problem{stepProtocol, fmt.Sprintf("this is %s RPC port, not an HTTP port", whose),
			fmt.Sprintf("change the port; %s. To check RPC instead, give only host:port", c.usualPort(p))}
	case p != nil && c.config.Product != "" && c.config.Product != p.Domain:
		return &Problem{stepProtocol, fmt.Sprintf("this is %s, not %s", p.spec.Name, p.spec.Other().Name),
			fmt.Sprintf("give the address of a %s server; %s", p.spec.Other().Name, c.usualPort(nil))}
	}
	for _, other := range c.target.products {
		if p != nil && !p.hasSettings() && other.hasSettings() && c.config.Product == "" {
			c.row.warn("this is %s, so the %s_ variables were not used", p.spec.Name, other.prefix)
		}
	}
	return nil
}

// usualPort names the default port for the target's protocol: that of p, or of the products that the user may mean.
func (c *checkup) usualPort(p *product) string {
	var ports []string
	for _, each := range c.target.products {
		port := each.spec.Port
		if c.target.protocol() == protocolHTTP {
			port = each.spec.HTTPPort
		}
		if each.Domain == c.config.Product || c.config.Product == "" && (p == nil || p == each) {
			ports = append(ports, port+" for "+each.spec.Name)
		}
	}
	return fmt.Sprintf("the usual %s port is %s", c.target.protocol(), strings.Join(ports, " and "))
}
