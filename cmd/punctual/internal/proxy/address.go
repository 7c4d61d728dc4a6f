package proxy

import (
	"errors"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/punctual/punctual/internal/input"
)

// ErrNotLoopback is the error for an address that other machines may be able to reach.
var ErrNotLoopback = errors.New("this is not a loopback address, so other machines could reach it")

// Address is where a proxy listens: a host and a port, or a socket file.
type Address struct{ host, port, file string }

// ParseAddress reads host:port, http://host:port or unix:///path. It does no I/O.
func ParseAddress(text string, allowRemote bool) (Address, error) {
	if file, ok := input.SocketFile(input.Clean(text)); ok {
		if file == "" || file[0] == '@' { // a name with @ has no file, and so no permissions
			return Address{}, errors.New("unix:// must be followed by the path of a file")
		}
		return Address{file: file}, nil
	}
	if text = input.Word(text); strings.HasPrefix(text, "https://") {
		return Address{}, errors.New("the proxy serves plain HTTP only")
	}
	host, port, err := net.SplitHostPort(strings.TrimSuffix(strings.TrimPrefix(text, "http://"), "/"))
	if err != nil {
		return Address{}, errors.New("write the address as 127.0.0.1:port or unix:///path")
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return Address{}, errors.New("the port is not a number from 0 to 65535")
	}
	a := Address{host: withoutLocalhost(host), port: port}
	if !allowRemote && a.IsRemote() {
		return Address{}, ErrNotLoopback
	}
	return a, nil
}

// IsFile reports whether the address is a socket file, which only its owner can use.
func (a Address) IsFile() bool { return a.file != "" }

// IsRemote reports whether other machines may be able to reach the address.
func (a Address) IsRemote() bool { return a.file == "" && !isLoopback(a.host) }

// Listen creates a socket file with mode 0600, and removes it when the listener is closed.
func (a Address) Listen() (net.Listener, error) {
	if a.file != "" {
		return listenOnFile(a.file)
	}
	return net.Listen("tcp", net.JoinHostPort(a.host, a.port))
}

// isServer reports whether s is plainly this address, so that each request would come back to the proxy.
func (a Address) isServer(s input.API) bool {
	if a.file != "" {
		return s.IsSocket() && filepath.Clean(s.Host) == filepath.Clean(a.file)
	}
	everywhere := a.host == "" || net.ParseIP(a.host).IsUnspecified()
	host := withoutLocalhost(s.Host)
	return s.Port == a.port && (host == a.host || everywhere && isLoopback(host))
}

// withoutLocalhost does not leave that name to the resolver, which could give any address for it.
func withoutLocalhost(host string) string {
	if strings.EqualFold(host, "localhost") {
		return "127.0.0.1"
	}
	return host
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(withoutLocalhost(host))
	return err == nil && ip.IsLoopback()
}
