package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/punctual/punctual/internal/input"
	"github.com/punctual/punctual/internal/socket"
)

// This file is the *http.Transport that the official clients insist on, and what they do with it.

// Client returns a client for the HttpClient setting of nomad/api or consul/api. It follows
// no redirect to another host, since Go would pass Nomad's and Consul's tokens on.
//
// Its Transport is an [*http.Transport], as those packages require, which hands requests to t.
// Their websockets use that transport's dialer and TLS settings instead, and so are not retried.
// Its Proxy is [http.ProxyFromEnvironment], and applies to all requests. It may be changed before the first.
func (t *Transport) Client() *http.Client {
	return &http.Client{Transport: t.outer, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		const mostRedirects = 10 // as in package http
		if len(via) >= mostRedirects || !t.sameCluster(via[0].URL, req.URL) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

func (t *Transport) newOuter() (*http.Transport, error) {
	tlsConfig, err := t.outerTLS()
	if err != nil {
		return nil, err
	}
	outer := &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: t.dialDirectly, TLSClientConfig: tlsConfig, Protocols: new(http.Protocols)}
	outer.Protocols.SetHTTP1(true)
	outer.RegisterProtocol("http", t)
	outer.RegisterProtocol("https", t)
	return outer, nil
}

// dialDirectly serves what goes past RoundTrip: the official clients' websockets.
func (t *Transport) dialDirectly(ctx context.Context, network, addr string) (net.Conn, error) {
	if named, err := endpointOf(&url.URL{Scheme: "http", Host: addr}); err == nil {
		named.Secure = named.Port == input.DefaultPort(true)
		server, listed := t.listedAs(named)
		if !listed {
			server = t.env.nomadSocketFor(named)
		}
		if server.IsSocket() {
			network, addr = "unix", server.Host
		}
	}
	return t.config.Dial(ctx, network, addr)
}

// outerTLS is the configuration for those websockets. Of Config.TLS, only the client's certificate is read anew.
func (t *Transport) outerTLS() (*tls.Config, error) {
	if t.config.TLS == nil {
		return t.env.outerTLS.Clone(), nil
	}
	config, err := t.configuredTLS()
	if err != nil {
		return nil, err
	}
	config.GetClientCertificate = func(info *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		switch now, err := socket.LoadTLS(t.config.TLS); {
		case err != nil:
			return nil, err
		case now.GetClientCertificate != nil:
			return now.GetClientCertificate(info)
		case len(now.Certificates) > 0:
			return &now.Certificates[0], nil
		default:
			return new(tls.Certificate), nil
		}
	}
	return config, nil
}

func (t *Transport) configuredTLS() (*tls.Config, error) {
	config, err := socket.LoadTLS(t.config.TLS)
	if err != nil {
		return nil, fmt.Errorf("httpapi.Config.TLS: %w", err)
	}
	return config.Clone(), nil
}

// tlsConfig returns a copy for a new connection to e. Without Config.TLS it follows the variables,
// and any change to the outer transport's configuration, which is what nomad/api's ConfigureTLS makes.
func (t *Transport) tlsConfig(e endpoint) (*tls.Config, error) {
	if t.config.TLS != nil {
		return t.configuredTLS()
	}
	own, err := e.trust.config()
	if err != nil {
		return nil, err
	}
	// The outer configuration began with Nomad's variables. Where it still has them, e's own apply.
	config, first := cmp.Or(t.outer.TLSClientConfig, t.env.outerTLS).Clone(), t.env.outerTLS
	if config.RootCAs == first.RootCAs {
		config.RootCAs = own.RootCAs
	}
	if config.ServerName == first.ServerName {
		config.ServerName = own.ServerName
	}
	if config.InsecureSkipVerify == first.InsecureSkipVerify {
		config.InsecureSkipVerify = own.InsecureSkipVerify
	}
	sameLeaf := func(a, b tls.Certificate) bool { return a.Leaf == b.Leaf }
	if config.GetClientCertificate == nil && slices.EqualFunc(config.Certificates, first.Certificates, sameLeaf) {
		config.Certificates, config.GetClientCertificate = own.Certificates, own.GetClientCertificate
	}
	return config, nil
}
