// Package header writes and reads the small map that goes before each body: a
// call's request and reply headers, and a stream's opening and acknowledgement.
//
// Every message has one, so they are coded by hand. Only an error and a request's envelope allocate.
package header
