package route

import (
	"maps"
	"slices"
	"strings"
)

// dialErrors is the latest failure of each server and name in a search.
type dialErrors struct {
	latest   map[string]error
	expected []target // the servers of the current pass
}

func (d *dialErrors) set(key string, err error) {
	if d.latest == nil || len(d.latest) > 2*MaxServers { // addresses come and go in a long outage
		d.latest = map[string]error{}
	}
	if d.latest[key] = err; err == nil {
		delete(d.latest, key)
	}
}

func (d *dialErrors) any() bool { return len(d.latest) > 0 }

// allPermanent reports whether every server has said that dialling again is no use.
func (d *dialErrors) allPermanent() bool {
	return len(d.expected) > 0 &&
		!slices.ContainsFunc(d.expected, func(t target) bool { return !IsPermanent(d.latest[t.addr]) })
}

// snapshot is one error for all the failures, with the servers that failed alike named together.
func (d *dialErrors) snapshot() error {
	const mostCauses = 5
	var failed noConnection
	var texts []string
	servers := map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(d.latest)) {
		text := d.latest[key].Error()
		if servers[text] == nil {
			texts = append(texts, text)
			failed.causes = append(failed.causes, d.latest[key])
		}
		servers[text] = append(servers[text], key)
	}
	texts = texts[:min(len(texts), mostCauses)]
	for i, text := range texts {
		texts[i] = strings.Join(servers[text], ", ") + ": " + text
	}
	failed.text = "cannot connect to " + strings.Join(texts, "; nor to ")
	return &failed
}

type noConnection struct {
	text   string
	causes []error
}

func (e *noConnection) Error() string   { return e.text }
func (e *noConnection) Unwrap() []error { return e.causes }
