package dialect

import "time"

// MaxJitter is the most that a server of any dialect adds to a poll's wait.
func MaxJitter(wait time.Duration) time.Duration { return wait / 16 }
