package server_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/client"
	"github.com/punctual/punctual/rpc"
	"github.com/punctual/punctual/server"
)

// lookalike is a frame with the same bytes as a header that carries an error.
type lookalike struct{ Error string }

var feed = rpc.Stream[pollRequest, lookalike]("Test.Feed")

// mountFeed serves two frames, and then ends as end does.
func (f *fixture) mountFeed(end func() error) {
	server.HandleStream(f.Server, feed, func(_ context.Context, _ *pollRequest, send func(*lookalike) error) error {
		if err := errors.Join(send(&lookalike{"a"}), send(&lookalike{"b"})); err != nil {
			return err
		}
		return end()
	})
}

func TestWhatASubscriberHearsOfAFailureAfterAFrame(t *testing.T) {
	fails := func(err error) func() error { return func() error { return err } }
	for name, c := range map[string]struct {
		end  func() error
		want []string
	}{
		"no error":          {fails(nil), []string{"a", "b", "a", "b"}},
		"unavailable":       {fails(rpc.ErrUnavailable), []string{"a", "b", "a", "b"}},
		"no leader":         {fails(rpc.ErrNoLeader), []string{"a", "b", "a", "b"}},
		"rate limited":      {fails(rpc.ErrRateLimited), []string{"a", "b", "a", "b"}},
		"the application's": {fails(errors.New("disk full")), []string{"a", "b", "disk full", "a"}},
		"a panic":           {func() error { panic("boom") }, []string{"a", "b", "the handler panicked; the cause went to server.Config.Logger"}},
		"a denial":          {fails(errors.New("Permission denied")), []string{"a", "b", "Permission denied"}},
	} {
		t.Run(name, func(t *testing.T) {
			withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
				f.mountFeed(c.end)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				sub := client.Subscription[pollRequest, lookalike]{Request: func() pollRequest { return pollRequest{} }}

				var heard []string
				for message, err := range client.Subscribe(ctx, f.client(), feed, sub) {
					if answer, ok := errors.AsType[*rpc.ServerError](err); ok {
						heard = append(heard, answer.Message)
					} else {
						require.NoError(t, err)
						heard = append(heard, message.Frame.Error)
					}
					if len(heard) == len(c.want) {
						break
					}
				}
				assert.Equal(t, c.want, heard)
			})
		})
	}
}

func TestAClientThatAsksForNoHeadersGetsOnlyFrames(t *testing.T) {
	withServer(t, server.Config{}, func(t *testing.T, f *fixture) {
		f.mountFeed(func() error { return errors.New("disk full") })
		stream, err := f.rawClient().OpenStream()
		require.NoError(t, err)

		_, err = stream.Write([]byte("\x05\x81\xa6Method\xa9Test.Feed\x80"))
		require.NoError(t, err)
		answer, err := io.ReadAll(stream)

		require.NoError(t, err)
		assert.Equal(t, "\x81\xa5Error\xa0"+"\x81\xa5Error\xa1a"+"\x81\xa5Error\xa1b", string(answer))
	})
}
