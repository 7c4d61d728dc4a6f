// Package contender has the clients and servers that are compared, each set up as its own users would.
package contender
