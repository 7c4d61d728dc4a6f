package slots_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/route"
	"github.com/punctual/punctual/internal/slots"
)

type link chan struct{}

func (l link) Trouble() <-chan struct{} { return l }
func (l link) WhyTrouble() error        { return route.ErrLost }

func in(d time.Duration) time.Time { return time.Now().Add(d) }

func TestTheRequestThatIsDueFirstGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, served := slots.New[string](0), make(chan string)
		for _, due := range []time.Duration{time.Hour, time.Second, time.Minute} {
			go func() {
				spare, err := s.Take(t.Context(), make(link), in(due), in(time.Hour))
				assert.NoError(t, err)
				served <- due.String() + spare
			}()
			synctest.Wait()
		}

		s.GiveBack()
		assert.Equal(t, "1s", <-served)
		assert.True(t, s.Offer(" with a spare"))
		assert.Equal(t, "1m0s with a spare", <-served)
		s.GiveBack()
		assert.Equal(t, "1h0m0s", <-served)
		assert.False(t, s.Offer("to nobody"))
		assert.Zero(t, s.Free())
	})
}

func TestARequestThatGivesUpLeavesTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, broken := slots.New[string](0), make(link)
		close(broken)
		short, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()

		_, err := s.Take(t.Context(), make(link), in(0), in(time.Second))
		require.ErrorIs(t, err, route.ErrOverdue)
		_, err = s.Take(t.Context(), broken, in(0), in(time.Hour))
		require.ErrorIs(t, err, route.ErrLost)
		_, err = s.Take(short, make(link), in(0), in(time.Hour))
		require.Error(t, err)

		s.GiveBack()
		assert.Equal(t, 1, s.Free())
	})
}
