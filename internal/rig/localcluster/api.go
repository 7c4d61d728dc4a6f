package localcluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"time"
)

const (
	apiTimeout  = 30 * time.Second
	maxAPIReply = 64 << 20
)

var (
	errNoneUp   = errors.New("no server is up")
	errNotFound = errors.New("404 Not Found")
)

func (c Config) url(addr string) string {
	if c.HTTPS {
		return "https://" + addr
	}
	return "http://" + addr
}

// apiClient uses no proxy, and keeps no idle connection to outlive a server or a test.
func (c Config) apiClient() (*http.Client, error) {
	transport := &http.Transport{DisableKeepAlives: true}
	if runtime.GOOS == "linux" { // a test may use up all the connections that a server allows to 127.0.0.1
		transport.DialContext = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}).DialContext
	}
	if c.HTTPS {
		cert, errCert := tls.LoadX509KeyPair(c.TLS.Cert, c.TLS.Key)
		ca, errCA := os.ReadFile(c.TLS.CA)
		if err := errors.Join(errCert, errCA); err != nil {
			return nil, fmt.Errorf("localcluster: Config.TLS: %w", err)
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(ca)
		transport.TLSClientConfig = &tls.Config{
			RootCAs: roots, Certificates: []tls.Certificate{cert}, ServerName: fmt.Sprintf("server.%s.%s", c.Region, c.Product),
		}
	}
	return &http.Client{Transport: transport}, nil
}

// API calls the HTTP API of the first server that is up, with the management
// token. in is sent as JSON and the reply is decoded into out, except that a
// []byte and a *[]byte carry raw bytes. Either may be nil.
func (c *Cluster) API(ctx context.Context, method, path string, in, out any) error {
	up := c.up()
	if len(up) == 0 {
		return errNoneUp
	}
	return c.api(ctx, up[0], method, path, in, out)
}

// Metrics returns a server's own, in Prometheus's format. Its telemetry settings must allow that.
func (c *Cluster) Metrics(ctx context.Context, s *Server) (string, error) {
	path := map[Product]string{Nomad: "/v1/metrics", Consul: "/v1/agent/metrics"}[c.cfg.Product]
	var text []byte
	err := c.get(ctx, s, path+"?format=prometheus", &text)
	return string(text), err
}

func (c *Cluster) get(ctx context.Context, s *Server, path string, out any) error {
	return c.api(ctx, s, http.MethodGet, path, nil, out)
}

func (c *Cluster) api(ctx context.Context, s *Server, method, path string, in, out any) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s %s on %s: %w", method, path, s.Name, err)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()

	body, raw := in.([]byte)
	if in != nil && !raw {
		if body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, s.URL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if c.token != "" {
		req.Header.Set("X-Nomad-Token", c.token)
		req.Header.Set("X-Consul-Token", c.token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, maxAPIReply))
	switch {
	case err != nil:
		return err
	case resp.StatusCode == http.StatusNotFound:
		return errNotFound
	case resp.StatusCode/100 != 2:
		return fmt.Errorf("%s: %q", resp.Status, reply)
	}
	switch out := out.(type) {
	case nil:
		return nil
	case *[]byte:
		*out = reply
		return nil
	default:
		return json.Unmarshal(reply, out)
	}
}
