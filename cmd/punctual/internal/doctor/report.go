package doctor

import (
	"fmt"
	"time"
)

// The steps at which a check can fail.
const (
	stepName     = "name"
	stepTCP      = "tcp"
	stepTLS      = "tls"
	stepProtocol = "protocol"
	stepLeader   = "leader"
	stepCluster  = "cluster"
	stepToken    = "token"
	stepPoll     = "poll"
)

// Report is the result of [Run]. Its JSON is the command's output, and so must stay compatible.
// Its strings are safe to print.
type Report struct {
	OK      bool   `json:"ok"`
	Servers []*Row `json:"servers"`
}

// Row describes one address. What was not found out is left empty. Times are in milliseconds.
type Row struct {
	Server   string   `json:"server"`
	OK       bool     `json:"ok"`
	Address  string   `json:"address,omitempty"`
	TCP      *float64 `json:"tcp_ms,omitempty"`
	TLS      *bool    `json:"tls,omitempty"`
	DaysLeft struct {
		Server *int `json:"server,omitempty"`
		Client *int `json:"client,omitempty"`
		CA     *int `json:"ca,omitempty"`
	} `json:"days_left,omitzero"`
	Protocol  string   `json:"protocol,omitempty"`
	Product   string   `json:"product,omitempty"`
	Leader    string   `json:"leader,omitempty"`
	Region    string   `json:"region,omitempty"`
	Cluster   int      `json:"cluster,omitempty"` // counts from 1, and is set only if there are several
	Token     string   `json:"token,omitempty"`
	RoundTrip *float64 `json:"round_trip_ms,omitempty"`
	Poll      string   `json:"poll,omitempty"`
	PollLate  *float64 `json:"poll_late_ms,omitempty"`
	Problem   *Problem `json:"problem,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`

	membership membership
}

// Problem says why a server failed.
type Problem struct {
	Step  string `json:"step"`
	Cause string `json:"cause"`
	Fix   string `json:"fix"`
}

func (r *Row) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// rewrite passes every string that may come from outside through f.
func (r *Row) rewrite(f func(string) string) {
	r.Server, r.Address, r.Leader, r.Region = f(r.Server), f(r.Address), f(r.Leader), f(r.Region)
	if p := r.Problem; p != nil {
		r.Problem = &Problem{p.Step, f(p.Cause), f(p.Fix)} // rows can share one
	}
	for i, warning := range r.Warnings {
		r.Warnings[i] = f(warning)
	}
}

func millis(d time.Duration) *float64 { return new(float64(d.Microseconds()) / 1000) }
