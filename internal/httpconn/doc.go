// Package httpconn is the connections beneath package httpapi. It keeps any number of requests within a server's
// limit on connections, which is rule 21 of docs/contract.md.
//
// A [Server] counts the connections to one address, and finds its limit. Each link to that address has a [Pool] of its own,
// from which a request takes a [Trip]. A poll that finds no room is given a turn instead, which is a read that does not block.
// One mutex, the Server's, guards all of that.
package httpconn
