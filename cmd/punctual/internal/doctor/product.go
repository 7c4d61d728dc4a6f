package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/consul"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/dialect"
	"github.com/punctual/punctual/internal/input"
	"github.com/punctual/punctual/internal/settings"
	"github.com/punctual/punctual/internal/text"
	"github.com/punctual/punctual/nomad"
	"github.com/punctual/punctual/rpc"
)

// product is Nomad or Consul, with what the environment says about it.
type product struct {
	settings.Product
	spec                                 *dialect.Spec
	prefix, addrVar, regionVar, tokenVar string
	regionParam, regionsPath, listPath   string
	// item is looked for in the list that is read and polled: a list that is short,
	// rarely changes, and is filtered for a known token, not denied.
	item, itemKind string

	region   string
	token    string
	tokenErr error
	// tlsVar names a variable that asks for TLS, if one does.
	tlsVar    string
	rpc, http access
}

// access is how the environment says to reach a port.
type access struct {
	tls     func() (*tls.Config, error) // nil without TLS, or with a problem
	region  string
	problem *Problem
}

type products []*product

func productsFromEnv(ctx context.Context) products {
	n := &product{
		Product: settings.Product{Dialect: rpc.Nomad, Domain: "nomad", RegionTerm: "region", MutualOnly: true},
		prefix:  "NOMAD", addrVar: "NOMAD_ADDR", regionVar: "NOMAD_REGION", tokenVar: "NOMAD_TOKEN",
		regionParam: "region", regionsPath: "/v1/regions", listPath: "/v1/namespaces",
		item: cmp.Or(input.Env("NOMAD_NAMESPACE"), nomad.DefaultNamespace), itemKind: "namespace",
		region: input.Env("NOMAD_REGION"), token: input.Env("NOMAD_TOKEN"),
	}
	_, n.tokenErr = settings.TokenIn(n.tokenVar)
	nomadConfig, err := nomad.ConfigFromEnv()
	n.load(nomadConfig.TLS, err, httpapi.NomadTLS)

	c := &product{
		Product: settings.Product{Dialect: rpc.Consul, Domain: "consul", RegionTerm: "datacenter"},
		prefix:  "CONSUL", addrVar: "CONSUL_HTTP_ADDR", regionVar: "CONSUL_DATACENTER", tokenVar: "CONSUL_HTTP_TOKEN",
		regionParam: "dc", regionsPath: "/v1/catalog/datacenters", listPath: "/v1/catalog/service/consul",
		item: "consul", itemKind: "service",
		region: strings.ToLower(input.Env("CONSUL_DATACENTER")), token: input.Env("CONSUL_HTTP_TOKEN"),
	}
	_, c.tokenErr = settings.TokenIn(c.tokenVar)
	if path := input.Env("CONSUL_HTTP_TOKEN_FILE"); path != "" {
		token, err := credentials.TokenFile(path)(ctx)
		if c.token == "" || !errors.Is(err, credentials.ErrNoToken) { // an empty file gives way to the variable
			c.tokenVar, c.token, c.tokenErr = "CONSUL_HTTP_TOKEN_FILE", string(token), err
		}
	}
	consulConfig, err := consul.ConfigFromEnv()
	c.load(consulConfig.TLS, err, httpapi.ConsulTLS)
	return products{n, c}
}

// load takes the result of the product's ConfigFromEnv, and its function of package httpapi.
func (p *product) load(files credentials.TLS, envErr error, httpTLS func() (func() (*tls.Config, error), error)) {
	p.spec, _ = dialect.Of(p.Dialect)
	p.tlsVar = p.findTLSVar()
	fixFiles := fmt.Sprintf("point %[1]s_CACERT, %[1]s_CLIENT_CERT and %[1]s_CLIENT_KEY at the cluster's CA and a valid certificate and key", p.prefix)

	var err error
	p.http.region = p.region
	if p.http.tls, err = httpTLS(); err != nil {
		p.http.problem = &Problem{stepTLS, err.Error(), fixFiles}
	}

	_, sslErr := input.EnvBool(p.prefix+"_HTTP_SSL", false)
	if sslErr != nil {
		p.http.problem = &Problem{stepProtocol, sslErr.Error(), "change that variable"}
	}
	_, tlsErr := settings.TLSFromEnv(p.prefix, p.addrVar)

	config, err := p.ClientConfig(client.Config{Servers: []string{"unused"}}, p.region, nil, files)
	switch _, filesErr := files.Client(); {
	case envErr != nil && (tlsErr == nil || sslErr != nil):
		p.rpc.problem = &Problem{stepProtocol, envErr.Error(), "change that variable"}
	case envErr != nil:
		p.rpc.problem = &Problem{stepTLS, envErr.Error(), fixFiles}
	case err == nil:
		identity, _ := config.Identity(context.Background()) // with no token it cannot fail
		p.rpc = access{tls: config.TLS, region: identity.Region}
	case filesErr != nil, p.MutualOnly && files.CertFile == "":
		p.rpc.problem = &Problem{stepTLS, err.Error(), fixFiles}
	default:
		p.rpc.problem = &Problem{stepTLS, err.Error(), "set " + p.regionVar}
	}
}

// findTLSVar names the variable that makes [settings.TLSFromEnv] insist on TLS, if any does.
func (p *product) findTLSVar() string {
	if files, err := settings.TLSFromEnv(p.prefix, p.addrVar); err == nil && files.CAFile == "" {
		return ""
	}
	for _, suffix := range []string{"_CACERT", "_CAPATH", "_CLIENT_CERT", "_CLIENT_KEY", "_TLS_SERVER_NAME"} {
		if input.Env(p.prefix+suffix) != "" {
			return p.prefix + suffix
		}
	}
	if ssl, _ := input.EnvBool(p.prefix+"_HTTP_SSL", false); ssl {
		return p.prefix + "_HTTP_SSL"
	}
	return p.addrVar
}

// hasSettings reports whether the environment has a token or TLS for p.
func (p *product) hasSettings() bool { return p.token != "" || p.tokenErr != nil || p.tlsVar != "" }

// likeliestFirst orders the products by the user's word, then by their usual ports, then by the environment.
func (all products) likeliestFirst(named, port string) products {
	rank := func(p *product) int {
		return slices.Index([]bool{p.Domain == named, port == p.spec.Port || port == p.spec.HTTPPort, p.hasSettings(), true}, true)
	}
	return slices.SortedStableFunc(slices.Values(all), func(a, b *product) int { return rank(a) - rank(b) })
}

// printable masks every token, escapes s and bounds its length. The cut comes last, as it could split a token.
func (all products) printable(s string) string {
	const longest = 500
	tokens := []string{input.Env("CONSUL_HTTP_TOKEN")} // also if a file overrides it
	for _, p := range all {
		tokens = append(tokens, p.token, strings.Trim(strconv.Quote(p.token), `"`), url.QueryEscape(p.token))
	}
	slices.SortFunc(tokens, func(a, b string) int { return len(b) - len(a) }) // one may contain another
	if s = text.Escape(text.Mask(s, tokens)); len(s) > longest {
		s = strings.ToValidUTF8(s[:longest], "") + "..."
	}
	return s
}
