package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/punctual/punctual/bench/internal/contender"
)

// compare makes the main table: a row for each kind of work, and a column for each contender.
func compare(ctx context.Context, s *settings) (*table, error) {
	contenders, err := s.among(contender.Incumbent, contender.Mixed, contender.Punctual, contender.GRPC, contender.VTProto, contender.HTTP, contender.Echo)
	if err != nil {
		return nil, err
	}
	t := &table{
		header: append(titles(contenders), "target", "met", "ahead of grpc-go and HTTP"),
		note:   fmt.Sprintf("Medians of %d rounds, with ratios to the incumbent. A round of calls lasts %v.", s.rounds, s.round),
	}
	err = eachRow(ctx, s, contenders, comparisonRows(s), func(r row, all samples) {
		cells, medians := sideBySide(r.title, contenders, all, r.figure)
		t.add(append(cells, r.target.String(), r.target.met(medians), r.target.ahead(medians))...)
	})
	return t, err
}

// eachRow measures the rows that -rows leaves.
func eachRow(ctx context.Context, s *settings, contenders []contender.Contender, rows []row, use func(row, samples)) (err error) {
	done := map[trial]samples{}
	for _, r := range rows {
		if s.rows != nil && !slices.Contains(s.rows, r.name) {
			continue
		}
		if done[r.trial] == nil {
			if done[r.trial], err = r.trial.run(ctx, s, contenders); err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
		}
		use(r, done[r.trial])
	}
	return nil
}

// adder returns a function that adds a row of the samples to a table that has [titles].
func (t *table) adder(prefix string, contenders []contender.Contender, all samples) func(string, func(sample) float64) {
	return func(title string, figure func(sample) float64) {
		cells, _ := sideBySide(prefix+title, contenders, all, figure)
		t.add(cells...)
	}
}

func titles(contenders []contender.Contender) []string {
	header := []string{"work"}
	for _, c := range contenders {
		header = append(header, c.Title)
	}
	return header
}

// sideBySide returns the cells under [titles], and the medians in them.
func sideBySide(title string, contenders []contender.Contender, all samples, figure func(sample) float64) ([]string, map[string]float64) {
	cells, medians := []string{title}, map[string]float64{}
	for _, c := range contenders {
		s := all.series(c.Name, figure)
		cell := s.String()
		if base := medians[contenders[0].Name]; base > 0 && contender.IsBaseline(contenders[0].Name) {
			cell += fmt.Sprintf(" (%.2f×)", s.median()/base)
		}
		cells, medians[c.Name] = append(cells, cell), s.median()
	}
	return cells, medians
}
