package workload

import "fmt"

// The jobs of a real Nomad server: one that is read and watched alone, and those of the list.
const (
	SingleJob = "single"
	JobPrefix = "checkout-"
)

// JobID is the ID of job i of the list.
func JobID(i int) string { return fmt.Sprintf("%s%06d", JobPrefix, i) }

// CheckJobs is Check for a list of n jobs, of which it compares the IDs.
func (c ListCheck) CheckJobs(n int, id func(int) string) error {
	if n != c.Rows {
		return fmt.Errorf("wrong list: got %d jobs, want %d", n, c.Rows)
	}
	for i := c.First; i < n; i += c.Step {
		if id(i) != JobID(i) {
			return fmt.Errorf("wrong job %d: got %s", i, id(i))
		}
	}
	return nil
}
