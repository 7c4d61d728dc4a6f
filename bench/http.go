package main

import (
	"context"
	"fmt"

	"github.com/punctual/punctual/bench/internal/contender"
)

// overHTTP shows what httpapi adds to net/http.
func overHTTP(ctx context.Context, s *settings) (*table, error) {
	contenders, err := s.among(contender.Bare, contender.HTTPAPI)
	if err != nil {
		return nil, err
	}
	t := &table{header: titles(contenders), note: fmt.Sprintf("Medians of %d rounds, with ratios to net/http.", s.rounds)}
	err = eachRow(ctx, s, contenders, smallCallRows(s), func(r row, all samples) { t.adder("", contenders, all)(r.title, r.figure) })
	return t, err
}
