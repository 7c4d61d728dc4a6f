package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/punctual/punctual/bench/internal/contender"
)

// compare makes the main table: a row for each kind of work, and a column for each contender.
func compare(ctx context.Context, s *settings) (*table, error) {
	contenders, err := s.among(contenderNames()...)
	if err != nil {
		return nil, err
	}
	t := &table{
		header: append(titles(contenders), "target", "met", "ahead of grpc-go and HTTP"),
		note:   fmt.Sprintf("Medians of %d rounds, with ratios to the incumbent. A round of calls lasts %v.", s.rounds, s.round),
	}
	done := map[trial]samples{}
	for _, r := range comparisonRows(s) {
		if s.rows != nil && !slices.Contains(s.rows, r.name) {
			continue
		}
		if done[r.trial] == nil {
			if done[r.trial], err = r.trial.run(ctx, s, contenders); err != nil {
				return nil, fmt.Errorf("%s: %w", r.name, err)
			}
		}
		cells, medians := sideBySide(r.title, contenders, done[r.trial], r.figure)
		t.add(append(cells, r.target.String(), r.target.met(medians), r.target.ahead(medians))...)
	}
	return t, nil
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
	for _, c := range contenders { // the incumbent is first
		s := all.series(c.Name, figure)
		cell := s.String()
		if incumbent, ok := medians[contender.Incumbent]; ok {
			cell += fmt.Sprintf(" (%.2f×)", s.median()/incumbent)
		}
		cells, medians[c.Name] = append(cells, cell), s.median()
	}
	return cells, medians
}
