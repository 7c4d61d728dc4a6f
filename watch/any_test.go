package watch_test

import (
	"fmt"
	"iter"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/watch"
)

// both renders two watches of different types.
func both(t *testing.T, name script[string], count script[int], opts ...watch.Option) iter.Seq[string] {
	return func(yield func(string) bool) {
		for err := range watch.Any(t.Context(), []watch.Watch{name.Shared, count.Shared}, opts...) {
			var text string
			if err == nil {
				n, _ := name.Get(t.Context())
				c, _ := count.Get(t.Context())
				text = fmt.Sprint(*n, *c)
			}
			if !yield(lineOf(text, false, err)) {
				return
			}
		}
	}
}

func TestAnyWaitsForAllAndThenForEither(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		name, count := newScript[string](t), newScript[int](t)
		got := record(both(t, name, count))
		name.set("a")
		assert.Empty(t, got(time.Hour))
		name.fail(errDown)
		assert.Equal(t, []string{"ERROR"}, got(0))
		name.set("a")

		count.set(1)
		count.set(1)
		name.set("b")
		count.set(2)
		assert.Equal(t, []string{"a1", "b1", "b2"}, got(0))

		name.fail(errDown)
		count.set(3)
		assert.Equal(t, []string{"ERROR", "b3", "ERROR"}, got(0), "a change in one does not end the other's error")
		name.set("b")
		assert.Equal(t, []string{"b3"}, got(0))

		count.end()
		assert.Equal(t, []string{"ENDED", "OVER"}, got(0))
	})
}

func TestASlowConsumerOfAnyGetsBothChangesAndErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		name, count := newScript[string](t), newScript[int](t)
		name.set("a")
		count.set(0)
		slow := pull(t, both(t, name, count))
		require.Equal(t, "a0", slow())

		var got []string
		for i := 1; i <= 4; i++ {
			name.fail(errDown)
			count.set(i)
			got = append(got, slow())
		}

		assert.Equal(t, []string{"ERROR", "a2", "ERROR", "a4"}, got)
	})
}
