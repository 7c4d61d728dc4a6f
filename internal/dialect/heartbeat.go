package dialect

import "time"

// EventHeartbeat is the longest that a healthy Nomad server leaves its event stream without a frame.
const EventHeartbeat = 30 * time.Second
