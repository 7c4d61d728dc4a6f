package nomad

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/query"
	"github.com/punctual/punctual/rpc"
)

// reopenInterval is the least time between two listings of the namespaces, or two tries to find where now is.
const reopenInterval = time.Second

// followAllNamespaces is follow for [AllNamespaces]. Since 1.9.6 a stream covers only the
// namespaces that its server knew when it opened. So they are listed before each opening,
// and the stream is opened again when there is another.
func (s *eventStream) followAllNamespaces(ctx context.Context) {
	var covered *namespaceList // by the last opening
	for {
		next := time.Now().Add(reopenInterval)
		listed, err := s.listNamespaces(ctx)
		switch {
		case errors.Is(err, rpc.ErrUnknownMethod):
			s.follow(ctx, false)
			return
		case err != nil:
			if !s.deliver(nil, err) {
				return
			}
		default:
			if !s.deliver(nil, s.gapBetween(covered, listed)) || !s.followWhileCovered(ctx, listed) {
				return
			}
			covered = listed
		}
		select {
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
			return
		}
	}
}

func (s *eventStream) listNamespaces(ctx context.Context) (*namespaceList, error) {
	req := namespaceReadRequest{Scope: s.req.Scope, AllowStale: true}
	listed, err := client.Call(ctx, s.client.rpc, namespaceRead, req)
	if errors.Is(err, rpc.ErrPermissionDenied) { // the server may have just started
		req.AllowStale = false
		return client.Call(ctx, s.client.rpc, namespaceRead, req)
	}
	return listed, err
}

// gapBetween returns an error if the stream has gone past the creation of a namespace that it did not cover.
func (s *eventStream) gapBetween(covered, listed *namespaceList) error {
	if covered == nil {
		return nil
	}
	for _, n := range listed.notIn(covered) {
		if n.CreateIndex < s.cursor.index {
			return fmt.Errorf("%w in the new namespace %q", ErrEventGap, n.Name)
		}
	}
	return nil
}

// followWhileCovered follows one opening of the stream, until there is a namespace that covered lacks.
func (s *eventStream) followWhileCovered(ctx context.Context, covered *namespaceList) bool {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watcher.Go(func() {
		req := ListRequest{Options: query.Options{AllowStale: true}, Scope: s.req.Scope}
		// Errors are left to the stream, which has the same connection and token.
		for update, err := range client.Watch(ctx, s.client.rpc, namespaceQuery, req) {
			if err == nil && len(update.Reply.notIn(covered)) > 0 {
				cancel()
			}
		}
	})
	return s.follow(ctx, true)
}
