package main

import (
	"math"
	"strconv"
	"strings"
)

// table prints as Markdown, with a note below it.
type table struct {
	header []string
	rows   [][]string
	note   string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) String() string {
	var b strings.Builder
	line := func(cells []string) { b.WriteString("| " + strings.Join(cells, " | ") + " |\n") }
	line(t.header)
	b.WriteString(strings.Repeat("|---", len(t.header)) + "|\n")
	for _, row := range t.rows {
		line(row)
	}
	return b.String() + "\n" + t.note + "\n"
}

// blank fills a cell that does not apply.
const blank = "-"

// number shows about three significant digits, and a whole number in full.
func number(x float64) string {
	switch size := math.Abs(x); {
	case size >= 100 || x == 0:
		return count(int(math.Round(x)))
	case size >= 10:
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	return strconv.FormatFloat(x, 'f', 2, 64)
}

func count(n int) string {
	switch {
	case n < 0:
		return "-" + count(-n)
	case n < 1000:
		return strconv.Itoa(n)
	}
	return count(n/1000) + "," + strconv.Itoa(1000 + n%1000)[1:]
}

func verdict(met bool) string {
	if met {
		return "yes"
	}
	return "**no**"
}
