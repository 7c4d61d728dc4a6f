package route

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestErrorsThatAreFarApartRaiseNoDoubt(t *testing.T) {
	for apart, doubted := range map[time.Duration]bool{time.Second: true, time.Hour: false} {
		synctest.Test(t, func(t *testing.T) {
			var doubts Doubts
			doubts.AddError(RequestKind{})
			time.Sleep(apart)
			doubts.AddError(RequestKind{})

			assert.Equal(t, doubted, doubts.Has(RequestKind{}), "%v apart", apart)
		})
	}
}
