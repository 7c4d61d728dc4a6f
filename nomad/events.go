package nomad

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// EventStream is the method beneath [Client.Events].
var EventStream = rpc.Stream[EventStreamRequest, EventFrame]("Event.Stream")

// ErrEventGap means that events may have been lost. A caller that builds state from events
// should read that state again. The stream goes on.
var ErrEventGap = errors.New("nomad: events may have been lost")

// Topic is a kind of event. Servers have more than are named here.
type Topic string

// The topics whose objects this package has types for.
const (
	TopicAll        Topic = "*" // needs a management token
	TopicJob        Topic = "Job"
	TopicAllocation Topic = "Allocation"
	TopicEvaluation Topic = "Evaluation"
	TopicDeployment Topic = "Deployment"
	TopicNode       Topic = "Node"
	TopicService    Topic = "Service"
)

// EventSelector chooses the events that [Client.Events] yields.
type EventSelector struct {
	Scope
	// Topics maps each topic to the keys that are wanted, such as job IDs.
	// No keys means all keys, and no topics means all topics.
	Topics map[Topic][]string
	// After skips the events up to and including this index, such as the Index of
	// a list. With 0 the stream starts at the oldest event that the server holds.
	After uint64
	// FromNow skips the events that the leader has committed when the stream first opens,
	// and reports no gap for them. It cannot be combined with After.
	FromNow bool
}

// Event is one change. Several can share an index.
type Event struct {
	Topic      Topic
	Type       string // such as JobRegistered
	Key        string // the object's ID
	Namespace  string
	FilterKeys []string // other keys that select it, such as an allocation's job
	Index      uint64
	Payload    json.RawMessage
}

// EventObject is an event's payload. The field of the event's topic is set.
type EventObject struct {
	Job        *Job
	Allocation *Allocation
	Evaluation *Evaluation
	Deployment *Deployment
	Node       *Node
	Service    *ServiceInstance
}

// Object decodes the payload. A job in it has only the fields that [Job] declares,
// so [Client.RegisterJob] refuses it if the payload has more.
func (e Event) Object() (EventObject, error) {
	var object EventObject
	if err := json.Unmarshal(e.Payload, &object); err != nil {
		return EventObject{}, fmt.Errorf("nomad: payload of a %q event: %w: %w", e.Topic, rpc.ErrMalformed, err)
	}
	if object.Job != nil || object.Allocation != nil && object.Allocation.Job != nil {
		var text struct {
			Job        json.RawMessage
			Allocation struct{ Job json.RawMessage }
		}
		_ = json.Unmarshal(e.Payload, &text) // it has been decoded once
		object.Job.markIfIncomplete(text.Job)
		if object.Allocation != nil {
			object.Allocation.Job.markIfIncomplete(text.Allocation.Job)
		}
	}
	return object, nil
}

// Events yields events in order of index, each once. When its server fails it
// resumes on another, even in the middle of one index or on a server that is behind.
//
// A server holds only its latest events, and does not say when it has dropped some.
// So whenever Events cannot prove that it missed none, it yields an error that matches
// [ErrEventGap]: before the next event, or else at the server's next heartbeat. With [AllNamespaces],
// a gap in a namespace that has just been created is reported as soon as it is known.
//
// Other errors, and the end of the loop, are as in [client.Watch].
func (c *Client) Events(ctx context.Context, sel EventSelector) iter.Seq2[Event, error] {
	topics, err := explicitTopics(sel.Topics)
	if sel.FromNow && sel.After != 0 {
		err = fmt.Errorf("%w: set FromNow or After, not both", rpc.ErrInvalid)
	}
	if ctx == nil {
		err = errors.New("the context (ctx) is nil")
	}
	req := EventStreamRequest{Scope: sel.Scope, Topics: topics}
	req.fillNamespace(c.namespace)
	leader := leaderProbe{client: c, scope: req.Scope}

	return func(yield func(Event, error) bool) {
		if err != nil {
			yield(Event{}, notApplied(EventStream.Name(), err))
			return
		}
		s := eventStream{
			client:  c,
			req:     req,
			fromNow: sel.FromNow,
			cursor:  newEventCursor(sel.After, topics, func(index uint64) (bool, error) { return leader.hasReached(ctx, index) }),
			yield:   func(event Event, err error) bool { return ctx.Err() == nil && yield(event, err) },
		}
		if req.Namespace == AllNamespaces {
			s.followAllNamespaces(ctx)
		} else {
			s.follow(ctx, false)
		}
	}
}

// EventStreamRequest opens one stream on one server.
type EventStreamRequest struct {
	query.NoWait
	Scope
	Topics map[Topic][]string
	Index  uint64 // the first index wanted
}

// EventFrame is one message of [EventStream]. One of its fields is set.
type EventFrame struct {
	Event *EventData
	Error *EventFailure
}

// EventData is the JSON of a heartbeat, {}, or of events: {"Index": 7, "Events": [...]}.
type EventData struct {
	Data []byte
}

// EventFailure is why a server ends a stream.
type EventFailure struct {
	Message string
}

func (f *EventFrame) failure() string {
	if f.Error == nil {
		return ""
	}
	return cmp.Or(f.Error.Message, "the server ended the stream and gave no reason")
}
