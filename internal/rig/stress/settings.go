package stress

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/punctual/punctual/internal/rig/child"
)

// The client's defaults, on which the length of a fault and the tolerance depend.
const (
	keepAlive   = 3 * time.Second
	dialTimeout = 2 * time.Second
	// silenceLimit is how long a read that does not block waits before the client tries another server.
	silenceLimit = 2 * time.Second
)

var errSickNomad = errors.New("-faults sick cannot be used with -nomad: only this program's own servers can be made sick")

const (
	// electionAllowance is the tolerance on Nomad, where an election may span a deadline.
	electionAllowance = 15 * time.Second
	maxServers        = 9
	maxPollers        = 1_000_000
	shortestSetting   = 100 * time.Millisecond
)

type settings struct {
	program Program

	duration, maxWait, killEvery, tolerance time.Duration
	p99                                     time.Duration // 0 for no limit
	control                                 time.Duration // how long the plain client runs afterwards
	plain                                   bool          // this is that run
	pollers, clients, servers               int
	faults                                  []faultKind
	seed                                    uint64
	nomad                                   string
	http, naive, json, verbose              bool
}

// parseFlags reads the arguments, and derives from them what they leave out.
func (p Program) parseFlags(args []string, usage io.Writer) (settings, error) {
	s := settings{program: p, faults: []faultKind{kill}, http: p.Compare}
	fs := flag.NewFlagSet(p.Name, flag.ContinueOnError)
	fs.DurationVar(&s.duration, "duration", p.Duration, "how long to run")
	fs.IntVar(&s.pollers, "pollers", 1000, "polls in flight")
	fs.IntVar(&s.clients, "clients", 0, "clients that the pollers share (default 50, or -pollers if fewer; 1 over HTTP on Nomad)")
	fs.IntVar(&s.servers, "servers", 5, "server processes")
	fs.DurationVar(&s.maxWait, "max-wait", 0, fmt.Sprintf("the longest wait of a poll (default %v, or half of -duration if less)", p.MaxWait))
	fs.DurationVar(&s.killEvery, "kill-every", 0, "the time between faults (default 3s, with -nomad 10s, or a sixth of -duration if less)")
	fs.DurationVar(&s.tolerance, "tolerance", 0, "how late a poll may be (default 1s, with freezes 6s, with -nomad 15s)")
	fs.Func("faults", "a `list` of faults to take in turn, from kill, freeze and sick (default kill)", s.setFaults)
	fs.Uint64Var(&s.seed, "seed", 0, "seeds the waits, keys and victims (default random)")
	fs.StringVar(&s.nomad, "nomad", "", "run real Nomad servers from the program at this `path`")
	fs.BoolVar(&s.naive, "naive", false, "the control: restart the whole wait on each retry")
	fs.BoolVar(&s.json, "json", false, "print the summary as one JSON object")
	fs.BoolVar(&s.verbose, "verbose", false, "show each client's log too")
	if p.Compare {
		fs.DurationVar(&s.p99, "p99", 100*time.Millisecond, "how late 99% of the polls that are due while there is a leader may be")
		fs.DurationVar(&s.control, "control", 0, "how long to run the plain client afterwards, or 0 not to (default -duration)")
	} else {
		fs.BoolVar(&s.http, "http", false, "poll and write over HTTP, through package httpapi")
	}

	fs.SetOutput(io.Discard) // one line says more than the whole usage
	switch err := fs.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fs.SetOutput(usage)
		fs.Usage()
		return s, err
	case err != nil:
		return s, fmt.Errorf("%w (-help lists the flags)", err)
	case fs.NArg() > 0:
		return s, fmt.Errorf("unexpected argument %q (-help lists the flags)", fs.Arg(0))
	}

	given := map[string]bool{}
	fs.Visit(func(f *flag.Flag) { given[f.Name] = true })
	if given["nomad"] || p.Compare {
		if _, err := exec.LookPath(s.nomad); err != nil {
			return s, fmt.Errorf("-nomad must name the nomad program: %w", err)
		}
	}
	s.derive(given)
	return s, s.validate()
}

func (s *settings) setFaults(list string) error {
	s.faults = nil
	for name := range strings.SplitSeq(list, ",") {
		kind := faultKind(strings.TrimSpace(name))
		if kind != kill && kind != freeze && kind != sick {
			return fmt.Errorf("%q is neither kill nor freeze nor sick", name)
		}
		if kind == freeze && !child.CanFreeze {
			return fmt.Errorf("freeze needs SIGSTOP, which %s lacks", runtime.GOOS)
		}
		s.faults = append(s.faults, kind)
	}
	return nil
}

func (s *settings) derive(given map[string]bool) {
	killEvery, tolerance := 3*time.Second, time.Second
	if s.nomad != "" {
		killEvery, tolerance = 10*time.Second, electionAllowance
	} else if slices.Contains(s.faults, freeze) {
		tolerance += keepAlive + dialTimeout
	}
	if !given["clients"] {
		if s.clients = min(50, s.pollers); s.meetsLimit() {
			s.clients = 1
		}
	}
	if !given["control"] && s.program.Compare {
		s.control = s.duration
	}
	if !given["max-wait"] {
		s.maxWait = min(s.program.MaxWait, s.duration/2)
	}
	if !given["kill-every"] {
		s.killEvery = min(killEvery, s.duration/6)
	}
	if !given["tolerance"] {
		s.tolerance = tolerance
	}
	if !given["seed"] {
		s.seed = uint64(rand.Uint32()) // short enough to retype, and exact in any JSON reader
	}
}

func (s settings) validate() error {
	minServers, why := 2, "one to fail over to"
	if s.nomad != "" {
		minServers, why = 3, "a quorum"
	}
	switch {
	case s.duration < time.Second:
		return fmt.Errorf("-duration is %v; it must be at least 1s", s.duration)
	case s.pollers < 1 || s.pollers > maxPollers:
		return fmt.Errorf("-pollers is %d; it must be from 1 to %d", s.pollers, maxPollers)
	case s.clients < 1 || s.clients > s.pollers:
		return fmt.Errorf("-clients is %d; it must be from 1 to -pollers (%d)", s.clients, s.pollers)
	case s.servers < minServers || s.servers > maxServers:
		return fmt.Errorf("-servers is %d; it must be from %d, so that a fault leaves %s, to %d", s.servers, minServers, why, maxServers)
	case s.maxWait < shortestSetting || s.maxWait > 24*time.Hour:
		return fmt.Errorf("-max-wait is %v; it must be from %v to 24h", s.maxWait, shortestSetting)
	case s.killEvery < shortestSetting || s.killEvery >= s.duration:
		return fmt.Errorf("-kill-every is %v; it must be at least %v and less than -duration (%v)", s.killEvery, shortestSetting, s.duration)
	case s.nomad != "" && slices.Contains(s.faults, sick):
		return errSickNomad
	case s.tolerance <= 0:
		return fmt.Errorf("-tolerance is %v; it must be positive", s.tolerance)
	case s.control < 0:
		return fmt.Errorf("-control is %v; it must not be negative", s.control)
	case s.program.Compare && s.p99 <= 0:
		return fmt.Errorf("-p99 is %v; it must be positive", s.p99)
	}
	return nil
}

// meetsLimit reports whether the servers limit the connections that polls take.
func (s settings) meetsLimit() bool { return s.http && s.nomad != "" }

// keys is how many values the pollers watch between them. Nomad's one value is the job list.
func (s settings) keys() int {
	if s.nomad != "" {
		return 1
	}
	return min(max(1, s.pollers/10), 1000)
}

// writePause is long enough that many polls run to their deadline.
func (s settings) writePause() time.Duration {
	if s.nomad != "" {
		return s.maxWait + s.maxWait/5
	}
	return 2 * s.maxWait / time.Duration(s.keys())
}
