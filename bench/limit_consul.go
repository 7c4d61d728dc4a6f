package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	consul "github.com/hashicorp/consul/api"

	"github.com/punctual/punctual/bench/internal/contender"
	"github.com/punctual/punctual/httpapi"
	"github.com/punctual/punctual/internal/rig/localcluster"
)

// pollsOverHTTPS writes beside twice as many polls as there are watchers, each of another key.
func pollsOverHTTPS(ctx context.Context, s *settings, config *httpapi.Config) ([]figure, error) {
	dir, err := os.MkdirTemp("", "punctual-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "self-signed.pem")
	certificate, err := contender.NewCertificate()
	secure, errConfig := certificate.Config()
	if err := errors.Join(err, errConfig, os.WriteFile(file, certificate, 0o600)); err != nil {
		return nil, err
	}
	cluster, err := localcluster.Start(ctx, localcluster.Config{
		Product: localcluster.Consul, Binary: s.consul, HTTPS: true, TLS: &localcluster.TLSFiles{CA: file, Cert: file, Key: file},
	})
	if err != nil {
		return nil, err
	}
	defer cluster.Close()

	var open atomic.Int64
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		open.Add(1)
		return countedConn{conn, sync.OnceFunc(func() { open.Add(-1) })}, nil
	}
	settings := consul.DefaultConfig()
	settings.Address, settings.TLSConfig, settings.Transport.DialContext = cluster.URLs()[0], consul.TLSConfig{CAFile: file, CertFile: file, KeyFile: file}, dial
	if config != nil {
		config.Dial, config.TLS = dial, func() (*tls.Config, error) { return secure, nil }
	}
	web, release, err := httpClient(config)
	defer release()
	settings.HttpClient = web
	official, errClient := consul.NewClient(settings)
	if err := errors.Join(err, errClient); err != nil {
		return nil, err
	}
	kv, polls := official.KV(), 2*s.clients
	put := func(key string) error {
		_, err := kv.Put(&consul.KVPair{Key: key, Value: []byte(time.Now().String())}, new(consul.WriteOptions).WithContext(ctx))
		return err
	}
	for i := range polls {
		if err := put(fmt.Sprint("k/", i)); err != nil {
			return nil, err
		}
	}

	w := startWatchers(ctx, polls, func(ctx context.Context, i int, index uint64) (uint64, error) {
		_, meta, err := kv.Get(fmt.Sprint("k/", i), (&consul.QueryOptions{WaitIndex: index}).WithContext(ctx))
		if err != nil {
			return 0, err
		}
		return meta.LastIndex, nil
	})
	defer w.end()
	var writes, seen series
	for i := 0; i < 15*s.rounds && err == nil; i++ {
		err = sleep(ctx, s.round/10)
		start := time.Now()
		err = errors.Join(err, put(fmt.Sprint("k/", i*37%polls)))
		writes = append(writes, milliseconds(time.Since(start)))
		if !w.await(ctx, int64(i+1), time.Minute) {
			err = errors.Join(err, errors.New("a change was not seen"))
		}
		seen = append(seen, milliseconds(time.Since(start)))
	}
	title := count(polls) + " different polls on Consul over HTTPS: "
	return []figure{
		{title + "watchers that failed", count(int(w.failed.Load()))},
		{title + "connections", count(int(open.Load()))},
		{title + "a write beside them (ms)", writes.String()},
		{title + "the slowest change to be seen (ms)", number(seen.quantile(1))},
	}, err
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

// identicalPolls flips one check of a service with 200 instances, under one watcher and then under many.
func identicalPolls(ctx context.Context, s *settings, config *httpapi.Config) ([]figure, error) {
	const instances, mostThatFit = 200, 150
	cluster, err := localcluster.Start(ctx, localcluster.Config{
		Product: localcluster.Consul, Binary: s.consul, Extra: `telemetry { prometheus_retention_time = "1m" }`,
	})
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	register := func(i int, status string) error {
		id := fmt.Sprint("web-", i)
		return cluster.API(ctx, "PUT", "/v1/catalog/register", fmt.Appendf(nil,
			`{"Node": %q, "Address": "127.0.0.1", "Service": {"Service": "web"}, "Check": {"Name": "up", "ServiceID": "web", "Status": %q}}`, id, status), nil)
	}
	for i := range instances {
		if err := register(i, consul.HealthPassing); err != nil {
			return nil, err
		}
	}
	web, release, err := httpClient(config)
	defer release()
	official, errClient := consul.NewClient(&consul.Config{Address: cluster.URLs()[0], HttpClient: web})
	if err := errors.Join(err, errClient); err != nil {
		return nil, err
	}

	perChange := func(n int) (float64, error) {
		w := startWatchers(ctx, n, func(ctx context.Context, _ int, index uint64) (uint64, error) {
			_, meta, err := official.Health().Service("web", "", false, (&consul.QueryOptions{WaitIndex: index}).WithContext(ctx))
			if err != nil {
				return 0, err
			}
			return meta.LastIndex, nil
		})
		defer w.end()
		var total time.Duration
		changes := 2 * s.rounds
		for i := range changes {
			err := sleep(ctx, s.round/2) // they park
			cpu, errChange := cpuOf(ctx, cluster, func() error {
				err := register(0, []string{consul.HealthCritical, consul.HealthPassing}[i%2])
				if err == nil && !w.await(ctx, int64(n*(i+1)), time.Minute) {
					err = fmt.Errorf("not all saw a change; %d failed", w.failed.Load())
				}
				return err
			})
			if total += cpu; err != nil || errChange != nil {
				return 0, errors.Join(err, errChange)
			}
		}
		return max(milliseconds(total), 1) / float64(changes), nil
	}
	many := s.clients
	if config == nil {
		many = min(many, mostThatFit)
	}
	one, err := perChange(1)
	all, errAll := perChange(many)
	const title = "one change of 200 instances on Consul: server CPU "
	return []figure{
		{title + "for one watcher (ms)", number(one)},
		{title + "for many identical ones (ms)", fmt.Sprintf("%s for %s (%s×)", number(all), count(many), number(all/max(one, 0.001)))},
	}, errors.Join(err, errAll)
}
