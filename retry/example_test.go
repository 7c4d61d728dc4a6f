package retry_test

import (
	"fmt"
	"time"

	"github.com/punctual/punctual/retry"
)

func ExampleDeadline() {
	start := time.Now()
	deadline := retry.NewDeadline(start, 5*time.Minute, 50*time.Millisecond, 5*time.Second)

	for _, elapsed := range []time.Duration{0, 4 * time.Minute, 299500 * time.Millisecond, 5 * time.Minute} {
		fmt.Println("after", elapsed, "ask for", deadline.Wait(start.Add(elapsed)).Round(100*time.Millisecond))
	}
	// Output:
	// after 0s ask for 4m42.4s
	// after 4m0s ask for 56.5s
	// after 4m59.5s ask for 500ms
	// after 5m0s ask for 0s
}

func ExampleBackoff() {
	var backoff retry.Backoff
	fmt.Println(backoff.Pause(1), backoff.Pause(20) <= time.Second)
	// Output: 0s true
}
