// Package codec reads and writes msgpack within limits, and finds what two values have in common.
// The public package of the same name is its face.
package codec
