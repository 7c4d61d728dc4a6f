package stress

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A distribution is a set of measured times.
type distribution []time.Duration

// percentile returns the least time that p percent of them do not exceed, or 0 if there are none.
func (d distribution) percentile(p int) time.Duration {
	if len(d) == 0 {
		return 0
	}
	slices.Sort(d)
	return d[(len(d)*p+99)/100-1]
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func (d distribution) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Polls int     `json:"polls"`
		P50   float64 `json:"p50_ms"`
		P99   float64 `json:"p99_ms"`
		Max   float64 `json:"max_ms"`
	}{len(d), milliseconds(d.percentile(50)), milliseconds(d.percentile(99)), milliseconds(d.percentile(100))})
}

func tableHeading(title string) string {
	return fmt.Sprintf("\n%-38s %7s %8s %8s %8s\n", title, "polls", "p50", "p99", "max")
}

func (d distribution) tableRow(name string) string {
	row := fmt.Sprintf("  %-36s %7d", name, len(d))
	if len(d) > 0 {
		row += fmt.Sprintf(" %8v %8v %8v", round(d.percentile(50)), round(d.percentile(99)), round(d.percentile(100)))
	}
	return row + "\n"
}

var bucketBounds = []time.Duration{
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond,
	250 * time.Millisecond, time.Second, 5 * time.Second,
}

// histogram returns a line for each bucket. All lines are equally long.
func (d distribution) histogram() []string {
	const width = 20
	counts := make([]int, len(bucketBounds)+1)
	for _, t := range d {
		bucket, _ := slices.BinarySearch(bucketBounds, t)
		counts[bucket]++
	}
	tallest := max(1, slices.Max(counts))
	var lines []string
	for _, n := range counts {
		bar := strings.Repeat("#", (n*width+tallest-1)/tallest) // rounds up, so that an outlier shows
		lines = append(lines, fmt.Sprintf("%7d %-*s", n, width, bar))
	}
	return lines
}

func bucketName(i int) string {
	if i == len(bucketBounds) {
		return fmt.Sprint("over ", bucketBounds[i-1])
	}
	return fmt.Sprint("to ", bucketBounds[i])
}
