package wiretest

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	packetBytes = 4 << 10
	// windowPackets is how many packets one connection may have on the way.
	windowPackets = 64
)

// DialFunc is the type of a client's Dial setting.
type DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// Path is the network between a client and its servers. All its connections share one queue towards the client.
type Path struct {
	// RoundTrip is spent wholly on the way to the client.
	RoundTrip time.Duration
	// Rate is in bytes a second, or 0 for no limit.
	Rate int

	epoch  atomic.Int64 // connections of an earlier one are forgotten
	mu     sync.Mutex
	freeAt time.Time
}

// Forget drops all further bytes of the connections that are open, as a firewall does that has lost its table.
func (p *Path) Forget() { p.epoch.Add(1) }

// Over returns a dial whose connections take the path. Nothing is delayed once the test has ended.
func (p *Path) Over(t *testing.T, dial DialFunc) DialFunc {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		server, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		client, near := net.Pipe()
		epoch := p.epoch.Load()
		go p.carry(t.Context(), server, near, epoch, func(int) time.Time { return time.Time{} })
		go p.carry(t.Context(), near, server, epoch, p.arrival)
		return client, nil
	}
}

// arrival queues n bytes for the client.
func (p *Path) arrival(n int) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now := time.Now(); p.freeAt.Before(now) {
		p.freeAt = now
	}
	if p.Rate > 0 {
		p.freeAt = p.freeAt.Add(time.Duration(n) * time.Second / time.Duration(p.Rate))
	}
	return p.freeAt.Add(p.RoundTrip)
}

// carry copies one direction until either end closes.
func (p *Path) carry(ctx context.Context, to, from net.Conn, epoch int64, arrival func(int) time.Time) {
	type packet struct {
		bytes []byte
		at    time.Time
	}
	packets := make(chan packet, windowPackets)
	defer close(packets)
	go func() {
		defer to.Close()
		for next := range packets {
			select {
			case <-time.After(time.Until(next.at)):
			case <-ctx.Done():
			}
			if p.epoch.Load() == epoch {
				_, _ = to.Write(next.bytes) // the other direction notices a close
			}
		}
	}()
	for {
		bytes := make([]byte, packetBytes)
		n, err := from.Read(bytes)
		if err != nil {
			return
		}
		packets <- packet{bytes[:n], arrival(n)}
	}
}
