package httpapi

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/punctual/punctual/internal/input"
)

// This file chooses between Nomad's and Consul's variables. An official client reads only its own, and
// ignores them once it is given an HTTP client. A shell often holds both sets.

// environment is the variables as New found them.
type environment struct {
	nomad, consul productEnv
	outerTLS      *tls.Config // what the outer transport begins with; nil if Config.TLS is set
}

type productEnv struct {
	address endpoint
	ports   []string // of its API, by convention
	// Both are nil if its variables change nothing. They differ only if those turn verification off.
	certain, guessed *trust
}

// trust is the TLS that one product's variables ask for. A nil one is the default.
type trust struct {
	load   func() (*tls.Config, error)
	err    error  // a fault of the variables, which matters only once they are needed
	origin string // for the error of a handshake
}

func (t *trust) config() (*tls.Config, error) {
	switch {
	case t == nil:
		return &tls.Config{MinVersion: tls.VersionTLS12}, nil
	case t.err != nil:
		return nil, t.err
	default:
		return t.load()
	}
}

// annotate says where the settings came from that made a handshake fail.
func (t *trust) annotate(err error) error {
	if t == nil {
		return err
	}
	return fmt.Errorf("%w (TLS follows %s; httpapi.Config.TLS would replace them)", err, t.origin)
}

// readEnvironment fails only for variables that servers are sure to need.
func readEnvironment(servers []endpoint, withTLS bool) (env environment, err error) {
	env.nomad = productEnv{address: nomadVariables.endpoint(), ports: []string{"4646"}}
	env.consul = productEnv{address: consulVariables.endpoint(), ports: []string{"8500", "8501"}}
	if !withTLS {
		return env, nil
	}
	env.nomad.readTLS(nomadVariables)
	env.consul.readTLS(consulVariables)

	// Only nomad/api goes past RoundTrip. If its variables are at fault, it is given nobody to trust.
	if env.outerTLS, err = env.nomad.certain.config(); err != nil {
		env.outerTLS = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}
	}
	env.outerTLS.GetClientCertificate = nil // it would override the Certificates that ConfigureTLS sets

	if p := env.productAt(servers); p != nil && slices.ContainsFunc(servers, func(e endpoint) bool { return e.Secure }) {
		return env, p.certain.fault()
	}
	return env, nil
}

func (t *trust) fault() error {
	if t == nil {
		return nil
	}
	return t.err
}

func (p *productEnv) readTLS(v variables) {
	if !v.changeTLS() {
		return
	}
	p.certain = &trust{origin: "the " + v.prefix + " variables"}
	p.certain.load, p.certain.err = v.tls(true)
	p.guessed = p.certain
	if skip, _ := v.skipsVerification(); skip {
		p.guessed = &trust{origin: fmt.Sprintf("%s, but not %s, since the host is not that of %s", p.certain.origin, v.verify, v.address)}
		p.guessed.load, p.guessed.err = v.tls(false)
	}
}

var errWhichProduct = errors.New("both Nomad's and Consul's TLS variables are set, and nothing shows which this host needs; " +
	"put it in NOMAD_ADDR or CONSUL_HTTP_ADDR, or set httpapi.Config.TLS from httpapi.NomadTLS or httpapi.ConsulTLS")

// trustFor returns the TLS for a request that one of hosts will answer.
func (env *environment) trustFor(r *request, hosts []endpoint) (*trust, error) {
	if env.nomad.certain == nil && env.consul.certain == nil {
		return nil, nil
	}
	header := r.original.Header
	chosen := cmp.Or(env.nomad.guessed, env.consul.guessed)
	switch p := cmp.Or(
		env.either(r.api.Product.IsNomad(), r.api.Product.IsConsul()),
		env.either(header.Get("X-Nomad-Token") != "", header.Get("X-Consul-Token") != ""),
		env.productAt(hosts),
	); {
	case p != nil:
		chosen = p.certain
	case env.nomad.guessed != nil && env.consul.guessed != nil:
		return nil, errWhichProduct
	}
	return chosen, chosen.fault()
}

// productAt goes by the variables for the address, and then by the port. It returns nil if neither tells.
func (env *environment) productAt(hosts []endpoint) *productEnv {
	hasPort := func(p *productEnv) bool {
		return slices.ContainsFunc(hosts, func(e endpoint) bool { return slices.Contains(p.ports, e.Port) })
	}
	return cmp.Or(
		env.either(slices.ContainsFunc(hosts, env.nomad.address.sameAgent), slices.ContainsFunc(hosts, env.consul.address.sameAgent)),
		env.either(hasPort(&env.nomad), hasPort(&env.consul)),
	)
}

// either returns nil unless exactly one is true.
func (env *environment) either(isNomad, isConsul bool) *productEnv {
	switch {
	case isNomad == isConsul:
		return nil
	case isNomad:
		return &env.nomad
	default:
		return &env.consul
	}
}

// nomadSocketFor returns the socket file in NOMAD_ADDR for http://127.0.0.1, which is how nomad/api asks for it. Any other host stays as it is.
func (env *environment) nomadSocketFor(named endpoint) endpoint {
	if socket := env.nomad.address; socket.Host != "" && socket.IsSocket() && named.Host == "127.0.0.1" && named.Port == input.DefaultPort(false) && !named.Secure {
		named.Address = socket.Address
	}
	return named
}
