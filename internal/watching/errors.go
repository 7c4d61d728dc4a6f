package watching

import (
	"context"
	"errors"

	"github.com/punctual/punctual/rpc"
)

// YieldError reports whether a watch or a subscription goes on after err. It yields
// nothing once the context has ended, since the consumer knows that.
func YieldError[Item any](ctx context.Context, yield func(Item, error) bool, err error) bool {
	var none Item
	return ctx.Err() == nil && yield(none, err) && !errors.Is(err, rpc.ErrClosed)
}
