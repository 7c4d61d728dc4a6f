package httpapi

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"github.com/punctual/punctual/internal/socket"
)

// This file is the *http.Transport that the official clients insist on, and what they do with it.

// Client returns a client for the HttpClient setting of nomad/api or consul/api. It follows
// no redirect to another host, since Go would pass Nomad's and Consul's tokens on.
//
// Its Transport is an [*http.Transport], as those packages require, which hands requests to t.
// Their websockets use that transport's dialer and TLS settings instead, and so are not retried.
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
	outer := &http.Transport{DialContext: t.dialDirectly, TLSClientConfig: tlsConfig, Protocols: onlyHTTP1()}
	outer.RegisterProtocol("http", t)
	outer.RegisterProtocol("https", t)
	return outer, nil
}

// dialDirectly serves what goes past RoundTrip: the official clients' websockets.
func (t *Transport) dialDirectly(ctx context.Context, network, addr string) (net.Conn, error) {
	if named, err := endpointOf(&url.URL{Scheme: "http", Host: addr}); err == nil {
		if server, ok := t.listedAs(named); ok && server.isSocket() {
			network, addr = "unix", server.Host
		}
	}
	return t.config.Dial(ctx, network, addr)
}

// outerTLS is the configuration for those websockets. Of Config.TLS, only the client's certificate is read anew.
func (t *Transport) outerTLS() (*tls.Config, error) {
	if t.config.TLS == nil {
		return &tls.Config{MinVersion: tls.VersionTLS12}, nil
	}
	config, err := socket.LoadTLS(t.config.TLS)
	if err != nil {
		return nil, fmt.Errorf("httpapi.Config.TLS: %w", err)
	}
	config = config.Clone()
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

// tlsConfig is that of a new connection. Without Config.TLS it follows the outer
// transport's, which nomad/api's ConfigureTLS changes.
func (t *Transport) tlsConfig() (*tls.Config, error) {
	if t.config.TLS != nil {
		return t.config.TLS()
	}
	return t.outer.TLSClientConfig, nil
}

func onlyHTTP1() *http.Protocols {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &protocols
}
