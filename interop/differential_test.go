package interop_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"

	"github.com/punctual/punctual/internal/rig/localcluster"
)

// A grade says how a job went, as its user would judge it. A greater one is worse.
type grade int

const (
	right  grade = iota
	failed       // the job was late or gave up, but believed nothing false
	wrong        // it believed something false, with no error
)

type verdict struct {
	grade  grade
	reason string
}

func (g grade) String() string { return [...]string{"right", "failed", "WRONG"}[g] }

func (v verdict) String() string { return v.grade.String() + ": " + v.reason }

func (g grade) because(format string, args ...any) verdict {
	return verdict{g, fmt.Sprintf(format, args...)}
}

// A job is what a program does with a cluster. prepare makes its clients, and the function
// that it returns does the work: that calls worker.ready once the fault may begin.
type job struct {
	name    string
	prepare func(*testing.T, *worker) func() verdict
}

// Rule 20: under each fault, no job does worse with httpapi or the proxy than with the plain client.
func TestNeverWorseThanPlain(t *testing.T) {
	ca := setTLSVariables(t)
	byDefault := []string{
		"consul, secured, no fault", "consul, open, agent restart", "consul, secured, agent outage", "consul, open, rebuild",
		"nomad, open, no fault", "nomad, secured, election",
	}
	results := newTable(t, allWays)
	for _, product := range []localcluster.Product{localcluster.Consul, localcluster.Nomad} {
		for _, incident := range []incident{agentOutage, freeze, election, rebuild, agentRestart, noFault} {
			if product == localcluster.Nomad && incident.name == agentOutage.name {
				continue // Nomad has no sessions for it to end
			}
			open := localcluster.Config{Product: product}
			for security, config := range map[string]localcluster.Config{"open": open, "secured": secured(open, ca)} {
				name := fmt.Sprintf("%s, %s, %s", product, security, incident.name)
				if *full || slices.Contains(byDefault, name) {
					t.Run(name, func(t *testing.T) {
						t.Parallel()
						results.compare(t, name, newScenario(t, config, incident), jobsOf(product))
					})
				}
			}
		}
	}
}

func jobsOf(product localcluster.Product) []job {
	if product == localcluster.Nomad {
		return nomadJobs
	}
	return slices.Concat(consulJobs, holderJobs)
}

// table has a row for each job in each scenario, and a column for each way. It is logged when its test ends.
type table struct {
	ways []way // the first is the control

	mu   sync.Mutex
	rows map[string]string // by scenario
}

func newTable(t *testing.T, ways []way) *table {
	results := &table{ways: ways, rows: map[string]string{}}
	t.Cleanup(func() { t.Log("\n" + results.String()) })
	return results
}

// compare runs the jobs in every way, and fails the test for each cell that is worse than its control.
func (r *table) compare(t *testing.T, name string, s *scenario, jobs []job) {
	var rows strings.Builder
	for i, cells := range s.run(t, jobs, r.ways) {
		fmt.Fprintf(&rows, "%s\t%s", name, jobs[i].name)
		control := cells[0].grade
		for j, cell := range cells {
			fmt.Fprintf(&rows, "\t%s", cell.grade)
			what := fmt.Sprintf("%s, %s: %s", jobs[i].name, r.ways[j], cell)
			switch {
			case cell.grade > control:
				t.Errorf("%s (%s: %s)", what, r.ways[0], control)
			case cell.grade != right && s.incident.name == noFault.name:
				t.Errorf("%s (with no fault)", what)
			case cell.grade != right:
				t.Log(what)
			}
		}
		rows.WriteString("\n")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rows[name] = rows.String()
}

func (r *table) String() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprint(columns, "scenario\tjob")
	for _, w := range r.ways {
		fmt.Fprintf(columns, "\t%s", w)
	}
	fmt.Fprintln(columns)
	for _, name := range slices.Sorted(maps.Keys(r.rows)) {
		fmt.Fprint(columns, r.rows[name])
	}
	columns.Flush()
	return text.String()
}
