package doctor

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/punctual/punctual/internal/defaults"
	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/socket"
)

// mostAtOnce bounds the servers that are checked side by side, and so the open sockets.
const mostAtOnce = 64

// Config says what to check. Tokens and certificates come from the environment.
type Config struct {
	// Servers are RPC addresses as host:port, or HTTP ones as URLs.
	Servers []string
	// Product is "nomad" or "consul". If it is empty, either passes.
	Product string
	// Timeout bounds each step. The default is a client's DialTimeout.
	Timeout time.Duration

	// Dial and Resolve default to the system's.
	Dial    socket.DialFunc
	Resolve func(ctx context.Context, host string) ([]string, error)
}

// Run checks every server. It returns an error only for a bad Config, or if ctx ends.
func Run(ctx context.Context, config Config) (*Report, error) {
	if config.Dial == nil {
		config.Dial = new(net.Dialer).DialContext
	}
	if config.Resolve == nil {
		config.Resolve = net.DefaultResolver.LookupHost
	}
	config.Timeout = cmp.Or(config.Timeout, defaults.DialTimeout)
	products := productsFromEnv(ctx)
	targets, err := parseTargets(config, products)
	if err != nil {
		return nil, errors.New(products.printable(err.Error()))
	}

	rows := make([][]*Row, len(targets))
	slots := make(chan struct{}, mostAtOnce)
	var checks sync.WaitGroup
	for i, t := range targets {
		checks.Go(func() {
			addrs, problem := resolve(ctx, &config, t)
			if problem != nil {
				rows[i] = []*Row{{Server: t.text, Problem: problem}}
			}
			for _, addr := range addrs {
				c := &checkup{config: &config, target: t, row: &Row{Server: t.text, Address: addr}}
				rows[i] = append(rows[i], c.row)
				slots <- struct{}{}
				checks.Go(func() {
					defer func() { <-slots }()
					c.row.Problem = c.run(ctx)
				})
			}
		})
	}
	checks.Wait()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}

	report := &Report{OK: true}
	for _, ofName := range rows {
		report.Servers = append(report.Servers, withoutUnusedFamily(ofName)...)
	}
	for _, p := range products {
		compareClusters(report.Servers, p)
	}
	for _, row := range report.Servers {
		row.OK = row.Problem == nil
		row.rewrite(products.printable)
		report.OK = report.OK && row.OK
	}
	return report, nil
}

// resolve returns every address that t stands for, since a client may pick any of them.
func resolve(ctx context.Context, config *Config, t *target) ([]string, *Problem) {
	if _, err := netip.ParseAddr(t.Host); err == nil || t.isSocket() {
		return []string{t.String()}, nil
	}
	ctx, cancel := socket.WithTimeout(ctx, config.Timeout, config.Timeout)
	defer cancel()
	hosts, err := config.Resolve(ctx, t.Host)
	if len(hosts) == 0 {
		err = cmp.Or(err, errors.New("the name has no address"))
		return nil, &Problem{stepName, err.Error(), "check the name's spelling and this machine's DNS, or give an IP address"}
	}
	var addrs []string
	for _, host := range hosts[:min(len(hosts), route.MaxServers)] {
		addrs = append(addrs, net.JoinHostPort(host, t.Port))
	}
	slices.Sort(addrs)
	return slices.Compact(addrs), nil
}

// withoutUnusedFamily drops a name's IPv6 addresses if only IPv4 ones connect, and the
// reverse. They are most likely the same servers, as with localhost.
func withoutUnusedFamily(rows []*Row) []*Row {
	isV6 := func(r *Row) bool { return r.Address[0] == '[' }
	connected := slices.DeleteFunc(slices.Clone(rows), func(r *Row) bool { return r.TCP == nil })
	if len(connected) == 0 || slices.ContainsFunc(connected, func(r *Row) bool { return isV6(r) != isV6(connected[0]) }) {
		return rows
	}
	return slices.DeleteFunc(rows, func(r *Row) bool {
		unused := isV6(r) != isV6(connected[0])
		if unused {
			connected[0].warn("the name also stands for %s, which takes no connection", r.Address)
		}
		return unused
	})
}
