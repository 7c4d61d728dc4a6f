package workload

import (
	"fmt"
	"strings"
	"time"

	"github.com/punctual/punctual/query"
)

// PollWait is how long a poll asks to wait. No measurement lasts that long.
const PollWait = 5 * time.Minute

// Request reads one item or the list. It has the fields that a Nomad read has.
type Request struct {
	query.Options
	Region, Namespace, AuthToken string
	Key                          string
}

// Reply is one item.
type Reply struct {
	query.Meta
	Key, Value string
}

// Item is a key and its value. All differ, so a reply that reaches the wrong caller is caught.
type Item struct {
	Number     int
	Key, Value string
}

// Items are the same in every process.
var Items = func() []Item {
	items := make([]Item, 1024)
	for i := range items {
		items[i] = Item{Number: i, Key: fmt.Sprintf("services/web/%04d", i), Value: uuid(i, 0)}
	}
	return items
}()

// Large is the item that is sent to many agents at once.
var Large = Item{Key: "config", Value: strings.Repeat(uuid(0, 5), 8000)[:256<<10]}

var token = uuid(0, 1)

// NewRequest asks for key. Unless after is 0, it is a poll that waits for that index to pass.
func NewRequest(key string, after uint64) Request {
	req := Request{Region: "global", Namespace: "default", AuthToken: token, Key: key}
	if after > 0 {
		req.Options = query.Options{MinQueryIndex: after, MaxQueryTime: PollWait}
	}
	return req
}

// Check fails unless reply holds the item, at an index past after.
func (it *Item) Check(reply *Reply, after uint64) error {
	if reply.Key != it.Key || reply.Value != it.Value || !reply.KnownLeader || reply.Index <= after {
		return fmt.Errorf("wrong reply: got %+.200v, want %s = %.200s past index %d", *reply, it.Key, it.Value, after)
	}
	return nil
}
