package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/punctual/punctual/bench/internal/contender"
)

// longestWindow ends before any poll's first attempt does.
const longestWindow = 3 * time.Minute

type settings struct {
	modes, rows, contenders []string
	polls                   []int
	rounds, tries           int
	round, window           time.Duration
	listRows, clients, jobs int
	changes                 int
	release, releaseProgram string
	nomad, consul, profiles string
	quick, tls              bool
	progress                *log.Logger
}

// quickFlags are what -quick gives the flags that were not set.
var quickFlags = map[string]string{
	"rounds": "1", "tries": "1", "round": "20ms", "window": "1s", "polls": "100", "list-rows": "100", "clients": "10", "jobs": "20", "changes": "3",
}

func parseSettings(args []string, stderr io.Writer) (*settings, error) {
	s := &settings{modes: []string{"compare"}, progress: log.New(stderr, "", 0)}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	choices(flags, &s.modes, "mode", "the tables to make (default compare)", slices.Sorted(maps.Keys(modes)))
	choices(flags, &s.rows, "rows", "the rows of compare and http (default all)", rowNames())
	choices(flags, &s.contenders, "contenders", "who takes part (default all that the mode suits)", contenderNames())
	flags.Func("polls", "`counts` of parked polls, with commas (default by mode: 10000 for compare)", s.setPolls)
	flags.IntVar(&s.rounds, "rounds", 7, "rounds for each figure")
	flags.DurationVar(&s.round, "round", 600*time.Millisecond, "length of a round of calls")
	flags.IntVar(&s.listRows, "list-rows", 10_000, "rows in the large reply")
	flags.IntVar(&s.tries, "tries", 20, "failovers of 10,000 polls; other counts get -rounds")
	flags.DurationVar(&s.window, "window", 0, "how long to watch parked polls (default 2m for idle, 30s for nomad)")
	flags.StringVar(&s.nomad, "nomad", "", "`path` of the nomad program, 1.4 or later, for -mode nomad, official, limit and change")
	flags.StringVar(&s.consul, "consul", "", "`path` of the consul program, for -mode limit")
	flags.IntVar(&s.clients, "clients", 1000, "clients for -mode nomad, and watchers for official and limit")
	flags.IntVar(&s.jobs, "jobs", 2000, "jobs in the list on Nomad, for -mode official and change")
	flags.IntVar(&s.changes, "changes", 12, "changes in a round of -mode change")
	flags.StringVar(&s.release, "release", "", "`directory` with a checkout of an earlier release, to compare with in -mode change")
	flags.BoolVar(&s.tls, "tls", false, "use mutual TLS in compare, wake, failover and http")
	flags.StringVar(&s.profiles, "profile", "", "`directory` for CPU and heap profiles of each client and server")
	flags.BoolVar(&s.quick, "quick", false, "run for a moment, only to see that everything works")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if at := slices.Index(s.modes, "change"); at >= 0 && s.contenders == nil {
		if s.modes = slices.Insert(s.modes, at+1, "change-crowd"); s.nomad != "" {
			s.modes = slices.Insert(s.modes, at+2, "change-nomad")
		}
	}
	if s.quick {
		unset := maps.Clone(quickFlags)
		flags.Visit(func(f *flag.Flag) { delete(unset, f.Name) })
		for name, value := range unset {
			if err := flags.Set(name, value); err != nil {
				return nil, err
			}
		}
	}
	return s, s.check()
}

func choices(flags *flag.FlagSet, chosen *[]string, name, usage string, known []string) {
	list := strings.Join(known, ",")
	flags.Func(name, usage+": `some` of "+list, func(value string) error {
		*chosen = strings.Split(value, ",")
		for _, choice := range *chosen {
			if !slices.Contains(known, choice) {
				return fmt.Errorf("%q is not one of %s", choice, list)
			}
		}
		return nil
	})
}

func (s *settings) setPolls(value string) error {
	s.polls = nil
	for word := range strings.SplitSeq(value, ",") {
		n, err := strconv.Atoi(word)
		if err != nil || n < 1 {
			return fmt.Errorf("%q is not a positive number", word)
		}
		s.polls = append(s.polls, n)
	}
	return nil
}

func (s *settings) check() error {
	switch {
	case min(s.rounds, s.tries, s.listRows, s.clients, s.jobs, s.changes) < 1 || s.round <= 0:
		return errors.New("-rounds, -round, -tries, -list-rows, -clients, -jobs and -changes must be positive")
	case s.window < 0 || s.window > longestWindow:
		return fmt.Errorf("-window must be positive and at most %v", longestWindow)
	case s.hasMode("nomad", "official", "limit", "change-nomad") != (s.nomad != ""):
		return errors.New("-mode nomad, official, limit or change-nomad, and -nomad PATH, go together")
	case s.hasMode("limit") != (s.consul != ""):
		return errors.New("-mode limit and -consul PATH go together")
	case s.tls && (s.nomad != "" || s.hasMode("idle", "change", "change-crowd")):
		return errors.New("-tls does not apply to -mode idle, change, nomad, official or limit")
	case s.release != "" && !s.hasMode("change"):
		return errors.New("-release applies only to -mode change")
	}
	return nil
}

func (s *settings) hasMode(names ...string) bool {
	return slices.ContainsFunc(s.modes, func(mode string) bool { return slices.Contains(names, mode) })
}

func contenderNames() (names []string) {
	for _, c := range contender.All {
		names = append(names, c.Name)
	}
	return names
}

// among returns the contenders that suit a mode, less those that -contenders leaves out.
func (s *settings) among(suited ...string) (chosen []contender.Contender, err error) {
	for _, c := range contender.All {
		if slices.Contains(suited, c.Name) && (s.contenders == nil || slices.Contains(s.contenders, c.Name)) {
			chosen = append(chosen, c)
		}
	}
	if chosen == nil {
		err = fmt.Errorf("-contenders names none of %s", strings.Join(suited, ","))
	}
	return chosen, err
}

func (s *settings) pollCounts(usual ...int) []int {
	if s.polls != nil {
		return s.polls
	}
	return usual
}

// profile is what the paths of one process's profiles start with, or empty without -profile.
func (s *settings) profile(words ...string) string {
	if s.profiles == "" {
		return ""
	}
	return filepath.Join(s.profiles, strings.Join(words, "."))
}
