package server

import (
	"cmp"
	"context"
	"errors"

	"github.com/punctual/punctual/rpc"
)

// FinishStream is what a stream's handler returns when it has sent all that there is.
// The client's loop then ends with no error.
var FinishStream = errors.New("the stream is finished") //nolint:revive,staticcheck // like fs.SkipAll, it is no failure

// HandleStream mounts the handler of a streaming method, as [Handle] does. The
// handler calls send for each frame, from one goroutine at a time, and the stream
// ends when it returns. The client opens the stream again after nil, or an error that it would
// retry in a call; it yields any other error, and stops after [FinishStream].
func HandleStream[Req, Frame any](s *Server, method rpc.StreamMethod[Req, Frame], handler func(ctx context.Context, req *Req, send func(*Frame) error) error) {
	serve := func(ctx context.Context, c *call) error {
		req, err := decodeRequest[Req](c, nil)
		if err != nil {
			return err
		}
		ctx, cancel := UntilShutdown(ctx)
		defer cancel()
		var unsent error // a stream that lacks a frame is not finished, whatever its handler says
		sendFrame := func(frame *Frame) error {
			err := ctx.Err()
			if err == nil {
				err = send(c, frame, nil)
			}
			unsent = cmp.Or(unsent, err)
			return err
		}
		err = c.runHooked(ctx, req, func(ctx context.Context) error { return handler(ctx, req, sendFrame) })
		if c.peer.serving.Err() != nil {
			return errShuttingDown
		}
		if errors.Is(err, FinishStream) {
			c.finished, err = unsent == nil, unsent
		}
		return err
	}
	s.mount(handler != nil, &route{info: CallInfo{Method: method.Name(), Kind: rpc.KindRead, Stream: true}, serve: serve})
}
