// Package socket makes and closes the connections of every transport, and explains their TLS errors.
package socket
