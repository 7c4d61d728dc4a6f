// Package query holds the parts that requests and replies embed.
//
// A request that may block embeds [Options], and its reply embeds [Meta]. Any
// other request embeds [NoWait]. Embed them by value: the client gives each
// attempt its own copy of the request, and a copy would share a pointer.
package query
