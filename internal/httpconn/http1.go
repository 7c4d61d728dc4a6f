package httpconn

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"
)

const (
	maxHeaderBytes = 1 << 20
	// writeOverlap is how long a reply and the writing of its request may each outlast the other, when a server answers early.
	writeOverlap = 200 * time.Millisecond
)

var (
	// ErrNotHTTP is the error of a connection whose server spoke first, in another protocol.
	ErrNotHTTP   = errors.New("the server answered in another protocol than HTTP")
	errUnasked   = errors.New("the server answered before it was asked")
	errNoUpgrade = errors.New("the server switched protocols, though it was not asked to")
)

// http1 carries one request at a time, with package http's own writer and parser. An [http.ClientConn] would take two more
// goroutines and a third more CPU, and logs the 429 that Nomad sends before it is asked.
type http1 struct {
	wire     net.Conn
	socket   *watchedSocket
	compress bool
	// hasBuffer says that a write of a few bytes never blocks, as on an idle socket of the kernel's.
	hasBuffer bool

	limit  io.LimitedReader
	reader *bufio.Reader
	writer *bufio.Writer
	wrote  chan error

	mu      sync.Mutex
	trip    *Trip // that waits for its reply
	request *http.Request
	unpacks bool // the request asks for gzip, though its caller did not
	err     error
}

func newHTTP1(wire net.Conn, socket *watchedSocket, compress bool) *http1 {
	h := &http1{wire: wire, socket: socket, compress: compress, limit: io.LimitedReader{R: wire}, wrote: make(chan error, 1)}
	h.reader, h.writer = bufio.NewReaderSize(&h.limit, 2<<10), bufio.NewWriterSize(wire, 1<<10) // each parked poll holds both
	_, h.hasBuffer = socket.Conn.(syscall.Conn)
	go h.readReplies()
	return h
}

func (h *http1) Err() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.err
}

func (h *http1) Reserve() error { return h.Err() }
func (h *http1) Release()       {}
func (h *http1) Available() int { return 1 }

func (h *http1) Close() error {
	_ = h.fail(net.ErrClosed) // an earlier failure is not one of closing
	return nil
}

// fail closes the connection, and returns the first reason for that.
func (h *http1) fail(err error) error {
	h.mu.Lock()
	h.err = cmp.Or(h.err, err)
	err = h.err
	h.mu.Unlock()
	h.socket.shut(false)
	return err
}

func (h *http1) send(t *Trip, req *http.Request) {
	unpacks := h.compress && req.Method != http.MethodHead && req.Header.Get("Accept-Encoding") == "" && req.Header.Get("Range") == ""
	if unpacks {
		header := http.Header{}
		maps.Copy(header, req.Header)
		header.Set("Accept-Encoding", "gzip")
		req = new(*req)
		req.Header = header
	}
	h.mu.Lock()
	err := h.err
	if err == nil {
		h.trip, h.request, h.unpacks = t, req, unpacks
	}
	h.mu.Unlock()
	switch {
	case err != nil:
		if req.Body != nil {
			req.Body.Close()
		}
		t.receive(nil, err)
		t.end()
	case h.hasBuffer && req.Body == nil:
		h.write(req)
	default:
		go h.write(req)
	}
}

func (h *http1) write(req *http.Request) {
	err := req.Write(h.writer)
	if err == nil {
		err = h.writer.Flush()
	}
	if h.wrote <- err; err != nil { // a server that hangs up on a large body has often said why
		_ = h.wire.SetReadDeadline(time.Now().Add(writeOverlap)) // it fails only if the read does too
	}
}

// readReplies also sees the server close an idle connection. It ends with the connection, or leaves it to a stream's reader.
func (h *http1) readReplies() {
	for more := true; more; {
		h.limit.N = maxHeaderBytes
		start, err := h.reader.Peek(1)
		h.mu.Lock()
		t, req, unpacks := h.trip, h.request, h.unpacks
		if h.trip, h.request = nil, nil; t == nil {
			h.err = cmp.Or(h.err, err, whyUnasked(start))
		}
		h.mu.Unlock()
		if t == nil {
			h.socket.shut(false)
			return
		}

		var reply *http.Response
		if err == nil {
			reply, err = h.readHeader(req, unpacks)
		}
		if err != nil {
			err = h.fail(cmp.Or(h.writeError(0), err))
		}
		t.receive(reply, err)
		if more = !t.Open && t.Err == nil && !reply.Close && !req.Close && h.writeError(writeOverlap) == nil; !more && !t.Open {
			h.Close()
		}
		t.end()
	}
}

func whyUnasked(start []byte) error {
	if bytes.HasPrefix(start, []byte("H")) {
		return errUnasked
	}
	return ErrNotHTTP
}

// writeError waits so long for the request to be written. With no time to wait, it is nil unless that has failed already.
func (h *http1) writeError(within time.Duration) error {
	if len(h.wrote) > 0 {
		return <-h.wrote
	} else if within == 0 {
		return nil
	}
	select {
	case err := <-h.wrote:
		return err
	case <-time.After(within):
		return io.ErrShortWrite
	}
}

func (h *http1) readHeader(req *http.Request, unpacks bool) (reply *http.Response, err error) {
	for reply == nil || reply.StatusCode < http.StatusOK { // such as 100 Continue; the limit on bytes ends a series
		if reply, err = http.ReadResponse(h.reader, req); err != nil {
			return nil, err
		} else if reply.StatusCode == http.StatusSwitchingProtocols {
			return nil, errNoUpgrade
		}
	}
	h.limit.N = math.MaxInt64
	if unpacks && reply.Body != http.NoBody && reply.Header.Get("Content-Encoding") == "gzip" {
		reply.Header.Del("Content-Encoding")
		reply.Header.Del("Content-Length")
		reply.Body, reply.ContentLength, reply.Uncompressed = &unpacker{ReadCloser: reply.Body}, -1, true
	}
	return reply, nil
}

// unpacker reads nothing until it is asked to, since a stream may be quiet at first.
type unpacker struct {
	io.ReadCloser
	plain *gzip.Reader
}

func (u *unpacker) Read(p []byte) (n int, err error) {
	if u.plain == nil {
		if u.plain, err = gzip.NewReader(u.ReadCloser); err != nil {
			return 0, err
		}
	}
	return u.plain.Read(p)
}
