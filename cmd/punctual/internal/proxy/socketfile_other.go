//go:build !unix

package proxy

import (
	"errors"
	"net"
)

func listenOnFile(string) (net.Listener, error) {
	return nil, errors.New("this system cannot give a socket file mode 0600; listen on 127.0.0.1")
}
