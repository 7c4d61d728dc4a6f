package stress

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/internal/rig/child"
	"github.com/punctual/punctual/query"
)

const startTimeout = 30 * time.Second

// An ownCluster is copies of this program, each running [serve] on the same store.
type ownCluster struct {
	dir     string
	ports   *child.Ports
	servers map[string]*ownServer
}

type ownServer struct {
	*child.Process
	command    child.Command
	healthPath string
}

// setSymptom takes effect at the server's next refresh.
func (s *ownServer) setSymptom(to symptom) error {
	return os.WriteFile(s.healthPath, []byte(to), 0o600)
}

func (s *ownServer) Restart() error {
	p, err := child.Start(s.command)
	if err == nil {
		s.Process = p
	}
	return err
}

func startOwnCluster(ctx context.Context, s settings) (*ownCluster, error) {
	ports, err := child.ReservePorts()
	if err != nil {
		return nil, err
	}
	c := &ownCluster{ports: ports, servers: map[string]*ownServer{}}
	if err := c.start(ctx, s.servers, slices.Contains(s.faults, sick), s.http); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *ownCluster) start(ctx context.Context, servers int, canFallSick, http bool) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if c.dir, err = os.MkdirTemp("", "punctual-stress-"); err != nil {
		return err
	}
	for range servers {
		port, err := c.ports.Take()
		if err != nil {
			return err
		}
		addr := child.Loopback(port)
		s := &ownServer{command: child.Command{
			Path:       self,
			Env:        append(os.Environ(), serveAddrVariable+"="+addr, serveStoreVariable+"="+filepath.Join(c.dir, "store")),
			Log:        filepath.Join(c.dir, fmt.Sprintf("%d.log", port)),
			ExitsOnEOF: true,
		}}
		if canFallSick {
			s.healthPath = filepath.Join(c.dir, fmt.Sprintf("%d.health", port))
		}
		s.command.Env = append(s.command.Env, serveHealthVariable+"="+s.healthPath, serveHTTPVariable+"="+strconv.FormatBool(http))
		if err := s.Restart(); err != nil {
			return err
		}
		c.servers[addr] = s
	}
	return c.settle(ctx)
}

func (c *ownCluster) addrs() []string { return slices.Sorted(maps.Keys(c.servers)) }

func (c *ownCluster) process(addr string) process { return c.servers[addr] }

func (c *ownCluster) leader(context.Context) (string, error) { return "", nil }

func (c *ownCluster) settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for addr, s := range c.servers {
		for {
			if status := s.Status(); status != "" {
				return fmt.Errorf("server %s ended by itself (%s); its log ends:\n%s", addr, status, child.LogTail(s.command.Log))
			}
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
			if err == nil {
				conn.Close()
				break
			}
			if !sleep(ctx, 20*time.Millisecond) {
				return fmt.Errorf("server %s is not listening: %w", addr, err)
			}
		}
	}
	return nil
}

func (c *ownCluster) close() {
	for _, s := range c.servers {
		s.Kill()
	}
	_ = os.RemoveAll(c.dir) // it is in the system's temporary directory
	c.ports.Release()
}

func (*ownCluster) get(ctx context.Context, c *client.Client, key int, opts query.Options) (reading, error) {
	reply, err := client.Call(ctx, c, storeGet, getRequest{Options: opts, Key: uint64(key)})
	if err != nil {
		return reading{}, err
	}
	return reading{index: reply.Index, value: reply.Value, valueIndex: reply.Index}, nil
}

func (*ownCluster) put(ctx context.Context, c *client.Client, key int, value uint64) (uint64, error) {
	reply, err := client.Call(ctx, c, storePut, putRequest{Key: uint64(key), Value: value})
	if err != nil {
		return 0, err
	}
	return reply.Index, nil
}
