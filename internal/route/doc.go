// Package route decides which server a client uses. It keeps the list of servers,
// searches for one that answers, asks it who leads, and moves when another would
// serve better.
//
// It sees a server only through a [Link], so it works with any transport.
// Comments cite the rules of docs/contract.md by number.
package route
