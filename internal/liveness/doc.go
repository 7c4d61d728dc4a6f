// Package liveness keeps the state that every transport's link has: whether it is in use,
// busy, silent, draining or ended, and what that means for each request on it. It decides
// when to ping, and when silence ends the link. The transport does all the I/O.
//
// Comments cite the rules of docs/contract.md by number.
package liveness
