// Package query holds the parts that requests and replies embed.
//
// A request that may block embeds [Options], and its reply embeds [Meta]. Any
// other request embeds [NoWait]. Embed them by value: the client gives each
// attempt its own copy of the request, and a copy would share a pointer.
//
// # Types that compile and mislead
//
// The fields of query.Options and query.Meta must travel at the top level, under their own names. The client and
// package server check each query's types for these mistakes, and each request's for the last two. An error names
// the type and the cause.
//
//   - The type has a field of its own that travels as Index, beside query.Meta. A call that does not block fills
//     both. A poll or a watch fails, unless a tag nests Meta under a name of its own, or the decoder still gives
//     Meta its Index.
//   - The type has any field of its own in the place of one of Options or Meta. The sender fails the call if the
//     two values differ. A server lets a zero in Meta pass.
//   - The type has a tag on the embedded struct, such as json:"meta". Its fields are also sent and read at the top
//     level, so it works with either kind of peer.
//   - The type has the tag json:"-" there. The same, except that a client cannot poll or watch with such a reply.
//   - The type has SetTimeToBlock with a value receiver. A poll fails when its wait cannot be changed.
//   - The type has SetIdentity with a value receiver. The call fails if the encoded request lacks the client's
//     token, or with no token, its region.
//   - The type has a query.Identity, whose token is never encoded. The call fails if that would lose a token.
//
// A type whose QueryMeta or QueryOptions computes its result, or that cannot be encoded when it is empty, is not
// checked for the first four.
package query
