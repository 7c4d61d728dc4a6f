package watch

import (
	"fmt"
	"reflect"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// errorOf returns err, or else an error if update cannot be used.
func errorOf[Reply any](update client.Update[Reply], err error) error {
	if err == nil && update.Reply == nil {
		return fmt.Errorf("watch: %w: an update has neither a reply nor an error", rpc.ErrInvalid)
	}
	return err
}

func indexOf[Reply any](reply *Reply) uint64 {
	if meta := metaOf(reply); meta != nil {
		return meta.Index
	}
	return 0
}

func sameContents[Reply any](a, b *Reply) bool {
	return !listsDiffer(reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem()) && reflect.DeepEqual(withoutMeta(a), withoutMeta(b))
}

// withoutMeta returns a shallow copy. A Meta behind a pointer stays, since consumers are reading it.
func withoutMeta[Reply any](reply *Reply) *Reply {
	contents := *reply
	if meta := metaOf(&contents); meta != metaOf(reply) {
		*meta = query.Meta{}
	}
	return &contents
}

func metaOf[Reply any](reply *Reply) *query.Meta {
	if r, ok := any(reply).(query.Reply); ok {
		return r.QueryMeta()
	}
	return nil
}
