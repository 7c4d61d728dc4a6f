package route

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Address is a server's host and port.
// With no port, the host is the path of a socket file.
type Address struct{ Host, Port string }

func (a Address) String() string {
	if a.Port == "" {
		return a.Host
	}
	return net.JoinHostPort(a.Host, a.Port)
}

func (a Address) isName() bool {
	_, err := netip.ParseAddr(a.Host)
	return err != nil && a.Port != ""
}

// NewAddress gives a host and a port their one spelling, so that they can be a key.
func NewAddress(host, port string) (Address, error) {
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return Address{}, errors.New("the port is not a number from 1 to 65535")
	}
	port = strconv.FormatUint(number, 10)

	if ip, err := netip.ParseAddr(host); err == nil {
		return Address{Host: ip.Unmap().String(), Port: port}, nil
	}
	host = strings.ToLower(host)
	if !isHostName(host) {
		return Address{}, errors.New("the host is neither a name nor an IP address")
	}
	return Address{Host: host, Port: port}, nil
}

func isHostName(host string) bool {
	for label := range strings.SplitSeq(strings.TrimSuffix(host, "."), ".") {
		if label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	return strings.Trim(host, "0123456789.") != "" // else it is a mistyped IP address, or a bare port
}
