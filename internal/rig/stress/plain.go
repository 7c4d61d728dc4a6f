package stress

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/punctual/punctual/query"
)

// plainPause is how long the usual loop around an official client sleeps after an error.
const plainPause = time.Second

// A plainPoll is a poll of a client without httpapi, from its first request to its first answer.
type plainPoll struct {
	poll
	errors int
}

// newPlainClients returns none unless this is the control. Each knows one server, as an official client does.
func (r *run) newPlainClients() ([]ListJobs, error) {
	if !r.plain {
		return nil, nil
	}
	clients := make([]ListJobs, r.clients)
	for i := range clients {
		var err error
		r.serverOf[i] = r.serversOf(i)[0]
		if clients[i], err = r.program.Lister(baseURL(r.serversOf(i)[0]), nil); err != nil {
			return nil, err
		}
	}
	return clients, nil
}

// pollPlainly is what a user of an official client writes: after an error, sleep and send the same request again.
func (r *run) pollPlainly(ctx context.Context, list ListJobs, key int, rng *rand.Rand) {
	for index := uint64(emptyIndex); ctx.Err() == nil; {
		p := plainPoll{poll: poll{key: key, minIndex: index, wait: r.randomWait(rng), unfinished: true}}
		p.from = r.now()
		for p.unfinished && ctx.Err() == nil {
			reply, err := list.get(ctx, key, query.Options{MinQueryIndex: index, MaxQueryTime: p.wait})
			if err == nil {
				p.reply, p.unfinished = reply, false
			} else if ctx.Err() == nil {
				p.errors++
				sleep(ctx, plainPause)
			}
		}
		p.to = r.now()
		r.record(func(h *history) { h.plainPolls = append(h.plainPolls, p) })
		index = max(p.reply.index, emptyIndex) // an empty table answers 0, which would not block
	}
}

// A plainSummary is the figures of the plain client. They have no part in the verdict.
type plainSummary struct {
	Polls             int          `json:"polls"`
	Errors            int          `json:"errors"`
	Early             int          `json:"early"`
	Overdue           int          `json:"overdue"`
	Neighbour         neighbour    `json:"neighbour"`
	LateWithLeader    distribution `json:"late_with_leader"`
	LateWithoutLeader distribution `json:"late_without_leader"`
}

func summarizePlain(h *history) *plainSummary {
	sum := plainSummary{Neighbour: h.neighbour}
	for _, p := range h.plainPolls {
		sum.Polls += count(p.answered())
		sum.Errors += p.errors
		switch lateness := p.to - p.deadline(); {
		case p.unfinished, p.changed():
			sum.Overdue += count(lateness > 0)
		case lateness < 0:
			sum.Early++
		case h.hadLeader(p.deadline()):
			sum.LateWithLeader = append(sum.LateWithLeader, lateness)
		default:
			sum.LateWithoutLeader = append(sum.LateWithoutLeader, lateness)
		}
	}
	return &sum
}

func (s *plainSummary) String() string {
	return "\nThe plain client, in a run of its own:\n\n" +
		countRow("polls", s.Polls) + countRow("errors", s.Errors) + countRow("early", s.Early) +
		countRow("overdue at a change or the run's end", s.Overdue) + s.Neighbour.rows() +
		tableHeading("lateness at the deadline") + leaderRows(s.LateWithLeader, s.LateWithoutLeader)
}
