package doctor

import (
	"cmp"
	"fmt"
	"net"
	"strings"
	"text/tabwriter"
)

const absent = "-"

// String is a table with a row for each server, then each problem and warning once, then the verdict.
func (r *Report) String() string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SERVER\tNAME\tTCP\tTLS (DAYS LEFT)\tPROTOCOL\tLEADER\tCLUSTER\tTOKEN\tROUND TRIP\tPOLL")
	var notes []string
	servers, passed := map[string][]string{}, 0
	for _, row := range r.Servers {
		fmt.Fprintln(table, strings.Join(row.cells(), "\t"))
		for _, note := range row.notes() {
			if servers[note] == nil {
				notes = append(notes, note)
			}
			servers[note] = append(servers[note], row.label())
		}
		if row.OK {
			passed++
		}
	}
	table.Flush()
	for _, note := range notes {
		fmt.Fprintf(&out, "\n%s\n%s", strings.Join(servers[note], ", "), note)
	}
	fmt.Fprintf(&out, "\n%d of %d passed.\n", passed, len(r.Servers))
	return out.String()
}

// resolved returns the address, if it says more than the server's name does.
func (r *Row) resolved() string {
	host, _, _ := net.SplitHostPort(r.Address)
	if strings.Contains(r.Server, r.Address) {
		return ""
	}
	return host
}

func (r *Row) label() string {
	if host := r.resolved(); host != "" {
		return fmt.Sprintf("%s (%s)", r.Server, host)
	}
	return r.Server
}

func (r *Row) cells() []string {
	cell := func(step, text string) string {
		if r.Problem != nil && r.Problem.Step == step {
			return strings.TrimSuffix("FAIL ("+text+")", " ()")
		}
		return cmp.Or(text, absent)
	}
	return []string{
		r.Server,
		cell(stepName, r.resolved()),
		cell(stepTCP, format("%.1f ms", r.TCP)),
		cell(stepTLS, r.tlsCell()),
		cell(stepProtocol, strings.TrimSpace(r.Product+" "+r.Protocol)),
		cell(stepLeader, r.Leader),
		cell(stepCluster, r.Region),
		cell(stepToken, r.Token),
		cmp.Or(format("%.1f ms", r.RoundTrip), absent),
		cell(stepPoll, cmp.Or(format("%.0f ms late", r.PollLate), r.Poll)),
	}
}

func (r *Row) tlsCell() string {
	if r.TLS != nil && !*r.TLS {
		return "off"
	}
	return format("server %dd", r.DaysLeft.Server) + format(", client %dd", r.DaysLeft.Client) + format(", CA %dd", r.DaysLeft.CA)
}

func (r *Row) notes() (notes []string) {
	if p := r.Problem; p != nil {
		notes = append(notes, fmt.Sprintf("  Problem: %s\n  Fix:     %s\n", p.Cause, p.Fix))
	}
	for _, warning := range r.Warnings {
		notes = append(notes, fmt.Sprintf("  Warning: %s\n", warning))
	}
	return notes
}

// format returns "" for a value that was not found out.
func format[T any](layout string, value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(layout, *value)
}
