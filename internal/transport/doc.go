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
// # What yamux does on its own
//
// These problems were all reproduced with yamux v0.1.2. Each is followed by what this package does.
//
//   - Blocked reads spin while a session shuts down; with thousands, the process stalls for seconds. Here, a call
//     waits on its own channel, and reads only bytes that have arrived.
//   - Opens, writes and closes ignore deadlines on a stalled connection. Here, frames go to a queue that never
//     blocks; calls wait for room before they write.
//   - Each write waits for a sending goroutine. Here, calls put their data frames in that queue themselves, after
//     the frame that opens or accepts the stream.
//   - It counts each stream's send window, but does not see that data. Here, the transport keeps that count, and
//     yamux is not told when a window grows.
//   - A stream is locked while its frame trickles in. Here, a partial frame is cut in two.
//   - A FIN takes effect before the data in the same frame is stored. Here, the FIN is passed on as a separate
//     frame, after the data.
//   - A write that fails may still be delivered. Here, a request counts as sent once its first byte is queued.
//   - An open that is never acknowledged keeps its slot, until no stream can be opened. Here, at most 128 opens
//     run at a time; if none is acknowledged for KeepAlive and the link is not busy, the connection ends.
//   - Closing a stream closes only one direction, and a late reply stays in memory. Here, it is read and dropped
//     as it comes.
//   - A reset, or the close timeout, can end the whole session. Here, neither is used.
//   - Its keep-alive is slow, and kills slow links when tightened. Here, any byte is a sign of life; pings go into
//     silence, and behind bulk replies to tell whether the link is busy.
//   - Each ping from the peer starts a goroutine, and the peer may open streams. Here, the transport answers
//     pings, at a capped rate; a client drops such streams.
//   - Every failure reads "session shutdown". Here, the connection's first error is kept.
//   - A frame's header and body are two system calls. Here, all frames that are ready share one. A server's large
//     reply is not copied, and its TLS records are joined.
//   - It gathers unread bytes in a buffer that it doubles and never reuses. Here, the inbox moves them out as they
//     come, while their call waits.
//   - Its timers are pooled for the whole process, across synctest bubbles. Here, tests empty the pool around each
//     bubble, and do not run in parallel.
//
// yamux may cut, join or delay its writes, read ahead, and number streams as it likes. The transport still assumes
// the following. Each has a test in yamux_test.go that names it when it fails.
//
//   - OpenStream and Stream.Close return without an answer from the peer.
//   - A stream that was never written to through yamux can be read, and its window grows as it is read.
//   - A stream can be read from inside the session's own read of the connection.
//   - A stream can still be read after Stream.Close.
//   - A read error closes the session, and data that came before the error can still be read.
//   - yamux closes the connection if the peer sends more than a stream's window.
package transport
