package nomad

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/punctual/punctual/rpc"
)

const allKeys = "*"

var (
	// probedTopics are those whose every event moves the index of a table in eventTables.
	probedTopics = []Topic{
		TopicJob, TopicAllocation, TopicEvaluation, TopicDeployment, TopicNode, TopicService,
		"ACLToken", "ACLPolicy", "ACLRole", "ACLAuthMethod", "ACLBindingRule", "NodePool",
	}
	knownTopics = append([]Topic{TopicAll, "HostVolume", "CSIVolume", "CSIPlugin", "Operator", "Variable"}, probedTopics...)
)

// explicitTopics copies topics in the form that a server matches. It is silent about any other.
func explicitTopics(topics map[Topic][]string) (map[Topic][]string, error) {
	if len(topics) == 0 {
		topics = map[Topic][]string{TopicAll: nil}
	}
	explicit := make(map[Topic][]string, len(topics))
	for topic, keys := range topics {
		if known := find(knownTopics, func(t Topic) bool { return strings.EqualFold(string(t), trimName(string(topic))) }); known != nil {
			topic = *known
		}
		if len(keys) == 0 {
			keys = []string{allKeys}
		}
		all := explicit[topic]
		for _, key := range keys {
			clean := trimName(key)
			if isUUID(clean) {
				clean = strings.ToLower(clean)
			}
			all = append(all, key)
			if clean != "" {
				all = append(all, clean)
			}
		}
		if slices.Contains(all, allKeys) { // a server takes it for a wildcard only if it is alone
			all = []string{allKeys}
		}
		slices.Sort(all)
		explicit[topic] = slices.Compact(all)
	}
	if shared := explicit[TopicAll]; len(shared) > 0 && shared[0] != allKeys {
		for topic, keys := range explicit {
			if slices.Contains(keys, allKeys) {
				return nil, fmt.Errorf("%w: Nomad cannot select all keys of topic %q together with some keys of every topic; use two streams", rpc.ErrInvalid, topic)
			}
		}
	}
	return explicit, nil
}

// withoutCopies undoes that a server sends an event once for each key that it matches.
func withoutCopies(events []Event, topics map[Topic][]string) []Event {
	kept := events[:0]
	for len(events) > 0 {
		event, copies := events[0], 1
		for matches := event.matches(topics[TopicAll]) + event.matches(topics[event.Topic]); copies < min(matches, len(events)); copies++ {
			if next := events[copies]; next.id() != event.id() || !bytes.Equal(next.Payload, event.Payload) {
				break
			}
		}
		kept, events = append(kept, event), events[copies:]
	}
	return kept
}

// matches counts the keys that select e.
func (e Event) matches(keys []string) (n int) {
	for _, key := range keys {
		if key == e.Key || slices.Contains(e.FilterKeys, key) {
			n++
		}
	}
	return n
}
