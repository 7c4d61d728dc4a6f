package worker

import (
	"encoding/binary"
	"net"
	"sync"
)

// Traffic is counted at the server's socket, without TCP's and IP's headers.
type Traffic struct {
	// Messages are the data frames and pings that the client began; its answers to pings are not.
	Messages int
	// Frames and Bytes are of every kind, in both directions.
	Frames, Bytes int
}

// Since is the traffic that came after an earlier reading.
func (t Traffic) Since(earlier Traffic) Traffic {
	return Traffic{t.Messages - earlier.Messages, t.Frames - earlier.Frames, t.Bytes - earlier.Bytes}
}

// The part of yamux's framing that the meter needs.
const (
	frameHeader = 12
	dataFrame   = 0
	pingFrame   = 2
	synFlag     = 1
)

type meter struct {
	mu    sync.Mutex
	total Traffic
}

func (m *meter) read() Traffic {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.total
}

// direction is where one half of a connection stands in its frames.
type direction struct {
	fromClient bool
	header     []byte
	skip       int
}

func (m *meter) count(d *direction, b []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total.Bytes += len(b)
	for len(b) > 0 {
		skipped := min(d.skip, len(b))
		d.skip, b = d.skip-skipped, b[skipped:]
		taken := min(frameHeader-len(d.header), len(b))
		d.header, b = append(d.header, b[:taken]...), b[taken:]
		if len(d.header) < frameHeader {
			return
		}
		kind, flags := d.header[1], binary.BigEndian.Uint16(d.header[2:])
		if kind == dataFrame {
			d.skip = int(binary.BigEndian.Uint32(d.header[8:]))
		}
		m.total.Frames++
		if d.fromClient && (kind == dataFrame || kind == pingFrame && flags&synFlag != 0) {
			m.total.Messages++
		}
		d.header = d.header[:0]
	}
}

type meteredListener struct {
	net.Listener
	meter *meter
}

func (l meteredListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	const modeByte = 1 // comes before the client's first frame
	return &meteredConn{Conn: conn, meter: l.meter, in: direction{fromClient: true, skip: modeByte}}, nil
}

type meteredConn struct {
	net.Conn
	meter   *meter
	in, out direction
}

func (c *meteredConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.meter.count(&c.in, b[:n])
	return n, err
}

func (c *meteredConn) Write(b []byte) (int, error) {
	n, err := c.Conn.Write(b)
	c.meter.count(&c.out, b[:n])
	return n, err
}
