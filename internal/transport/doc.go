// Package transport carries calls over one connection: the opening bytes, yamux
// streams, and liveness. It is the only importer of yamux.
//
// Several yamux calls can block past any deadline, and its blocked reads spin
// while a session shuts down. So nothing here waits for the peer inside yamux.
// Two parts sit between yamux and the socket. The inbox sees each incoming frame,
// and counts how much every stream can read and write. The outbox queues each
// outgoing frame without blocking, and sends many with one system call.
//
// A call puts its data straight into the outbox, waits on its own stream's channel,
// and asks yamux only for bytes that have arrived. So it needs no goroutine but
// its caller's, and can always be cancelled.
//
// yamux may cut, join or delay its writes, read ahead, and number streams as it
// likes. What this package does assume of it is tested in yamux_test.go.
package transport
