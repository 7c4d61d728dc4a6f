package rpc

// Reason says why an attempt or a call failed. The values are few, so they suit a metric's label.
// The empty one means that it did not fail.
type Reason string

// The reasons.
const (
	ReasonNoConnection     Reason = "no_connection"     // no server could be reached in time
	ReasonConnectionLost   Reason = "connection_lost"   // the connection or the stream failed
	ReasonTimeout          Reason = "timeout"           // no reply came in time
	ReasonNoLeader         Reason = "no_leader"         // the server knew no leader
	ReasonRateLimited      Reason = "rate_limited"      // the server turned it away for now
	ReasonUnavailable      Reason = "unavailable"       // the server could not serve it, or a call's time ran out
	ReasonPermissionDenied Reason = "permission_denied" // the server refused the token
	ReasonRejected         Reason = "rejected"          // the server answered with any other error
	ReasonSuperseded       Reason = "superseded"        // the client chose to send it again
	ReasonCancelled        Reason = "cancelled"         // the context ended, or the client was closed
	ReasonOther            Reason = "other"             // such as a reply that cannot be decoded
)
