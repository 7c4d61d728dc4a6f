package main

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// series is one figure, measured once in each round.
type series []float64

func (s series) quantile(q float64) float64 {
	sorted := slices.Sorted(slices.Values(s))
	whole, part := math.Modf(q * float64(len(s)-1))
	low := int(whole)
	return sorted[low] + part*(sorted[min(low+1, len(s)-1)]-sorted[low])
}

func (s series) median() float64 { return s.quantile(0.5) }

// String is the median, and half the interquartile range as a share of it.
func (s series) String() string {
	if len(s) < 3 || s.median() == 0 {
		return number(s.median())
	}
	return fmt.Sprintf("%s ±%.0f%%", number(s.median()), 50*(s.quantile(0.75)-s.quantile(0.25))/math.Abs(s.median()))
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
