// Package compatibility has only tests. They compare the working tree with each
// release in releases.txt: its exported API, and its client and server on the wire.
package compatibility
