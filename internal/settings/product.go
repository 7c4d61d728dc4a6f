package settings

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/credentials"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// Product holds the ways in which Nomad's and Consul's settings differ.
type Product struct {
	Dialect rpc.Dialect
	// Domain ends the names in certificates, as in server.<region>.<Domain>.
	Domain string
	// RegionTerm is what the product calls a region.
	RegionTerm string
	// MutualOnly is set if servers that use TLS always require a client certificate.
	MutualOnly bool
}

// ClientConfig returns cfg with the product's dialect, identity and TLS.
func (p Product) ClientConfig(cfg client.Config, region string, token credentials.TokenSource, files credentials.TLS) (client.Config, error) {
	region = strings.TrimSpace(region)
	useFiles := files != credentials.TLS{}
	switch {
	case len(cfg.Servers) == 0:
		return client.Config{}, fmt.Errorf("no servers: give their RPC addresses (not the HTTP API's) in Config.Client.Servers or %s", serversVar)
	case token != nil && cfg.Identity != nil:
		return client.Config{}, errors.New("both Config.Token and Config.Client.Identity are set")
	case useFiles && cfg.TLS != nil:
		return client.Config{}, errors.New("both Config.TLS and Config.Client.TLS are set")
	}
	if useFiles {
		var err error
		if cfg.TLS, region, err = p.secure(files, region); err != nil {
			return client.Config{}, err
		}
	}
	cfg.Dialect = p.Dialect
	cfg.Identity = identity(cfg.Identity, region, token)
	return cfg, nil
}

type identityFunc = func(context.Context) (query.Identity, error)

func identity(own identityFunc, region string, token credentials.TokenSource) identityFunc {
	return func(ctx context.Context) (id query.Identity, err error) {
		switch {
		case own != nil:
			id, err = own(ctx)
		case token != nil:
			var secret credentials.Secret
			secret, err = token(ctx)
			id.Token = string(secret)
		}
		if id.Region == "" {
			id.Region = region
		}
		return id, err
	}
}

// secure returns the TLS source and the region, which, if none is given, is the
// one in the client's own certificate: the server's name depends on it.
func (p Product) secure(files credentials.TLS, region string) (func() (*tls.Config, error), string, error) {
	source, err := files.Client()
	if err != nil {
		return nil, "", err
	}
	if p.MutualOnly && files.CertFile == "" {
		return nil, "", errors.New("TLS is set up without a client certificate, which the servers' RPC port requires")
	}
	if files.ServerName != "" {
		return source, region, nil
	}
	if region == "" {
		current, err := source()
		if err != nil {
			return nil, "", err
		}
		if len(current.Certificates) > 0 {
			region = p.regionOf(current.Certificates[0].Leaf)
		}
		if region == "" {
			return nil, "", fmt.Errorf("TLS needs the %[1]s, to check for the name server.<%[1]s>.%[2]s: "+
				"set it or the server name, or use a certificate for one name of the form client.<%[1]s>.%[2]s", p.RegionTerm, p.Domain)
		}
	}
	files.ServerName = "server." + region + "." + p.Domain
	source, err = files.Client()
	return source, region, err
}

// regionOf returns the region that cert was issued for, or "" if that is unclear.
// The common name decides for a certificate that is valid in several.
func (p Product) regionOf(cert *x509.Certificate) string {
	var regions []string
	for _, name := range cert.DNSNames {
		if region := p.regionIn(name); region != "" && !slices.Contains(regions, region) {
			regions = append(regions, region)
		}
	}
	if len(regions) == 1 {
		return regions[0]
	}
	if region := p.regionIn(cert.Subject.CommonName); len(regions) == 0 || slices.Contains(regions, region) {
		return region
	}
	return ""
}

func (p Product) regionIn(name string) string {
	role, rest, _ := strings.Cut(name, ".")
	region, ok := strings.CutSuffix(rest, "."+p.Domain)
	if !ok || strings.Contains(region, "*") || !slices.Contains([]string{"client", "server", "cli"}, role) {
		return ""
	}
	return region
}
