// Package transport carries calls over one connection: the opening bytes, yamux
// streams, and liveness. It is the only importer of yamux.
//
// Several yamux calls can block past any deadline, and its blocked reads spin
// while a session shuts down. So nothing here ever blocks inside yamux. Beneath
// it, an inbox sees each frame go by and counts what every stream can read and
// write, and an outbox takes each frame at once and sends many with one system
// call. A goroutine puts its data straight into the outbox, waits on its own
// stream's channel, and reads from yamux only what is known to be there. A call
// thus needs no goroutine but its caller's, and can always be cancelled.
package transport
