package budget_test

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/punctual/punctual/internal/budget"
)

func account(t *testing.T, limit int) *budget.Account {
	return budget.AccountOf(budget.New(limit).With(t.Context(), func() {}))
}

// grow returns a channel that has Grow's result once it has returned.
func grow(c *budget.Charge, n int) chan bool {
	result := make(chan bool, 1)
	go func() { result <- c.Grow(n) }()
	synctest.Wait()
	return result
}

func TestOneReplyMayBeLargerThanTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := account(t, 100)
		large, next := a.NewCharge(), a.NewCharge()
		assert.True(t, <-grow(large, 500))
		large.Finish()

		waiting := grow(next, 1)
		assert.Empty(t, waiting)
		assert.True(t, next.Waiting())
		large.Release()
		assert.True(t, <-waiting)
	})
}

func TestTheOldestReplyFinishesWhateverTheOthersHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := account(t, 100)
		oldest, other := a.NewCharge(), a.NewCharge()
		assert.True(t, <-grow(oldest, 10))
		assert.True(t, <-grow(other, 40))
		waiting := grow(other, 1)

		assert.True(t, <-grow(oldest, 80))
		assert.Empty(t, waiting)
		other.Release()
		assert.False(t, <-waiting, "nobody wants it any more")
	})
}

func TestAReplyCountsOnceAndUntilItsLastClientHasIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := account(t, 100)
		shared := a.NewCharge()
		shared.Grow(60)
		shared.Finish()
		first, second := a.Hand(shared, io.NopCloser(strings.NewReader(""))), a.Hand(shared, io.NopCloser(strings.NewReader("")))
		shared.Release()

		next := a.NewCharge()
		assert.True(t, <-grow(next, 40))
		waiting := grow(next, 1)
		first.Close()
		first.Close()
		synctest.Wait()
		assert.Empty(t, waiting)
		second.Close()
		assert.True(t, <-waiting)
	})
}

func TestAClientThatStallsIsCutOffOnlyWhileAnotherWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, cuts := budget.New(100), make(chan time.Time, 1)
		a := budget.AccountOf(b.With(t.Context(), func() { cuts <- time.Now() }))
		held := a.NewCharge()
		held.Grow(100)
		held.Finish()
		body := a.Hand(held, io.NopCloser(strings.NewReader("reply")))
		held.Release()
		time.Sleep(time.Hour)
		assert.Empty(t, cuts)

		_, _ = body.Read(make([]byte, 1))
		readAt, waiting := time.Now(), grow(a.NewCharge(), 1)
		assert.Equal(t, budget.StallsAfter, (<-cuts).Sub(readAt))
		body.Close()
		assert.True(t, <-waiting)
	})
}
