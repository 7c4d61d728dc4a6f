package codec

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAListThatIsDecodedInHalves(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	type row struct {
		Name   string
		Labels map[string][]int
	}
	type reply struct {
		Others, Rows []row
		Then         string
	}
	const n = 2*halvedRows + 1
	want, sent := reply{Then: "end"}, make([]any, n)
	for i := range n {
		want.Rows = append(want.Rows, row{fmt.Sprint(i, strings.Repeat("x", 1000)), map[string][]int{"n": {i}}})
		sent[i] = want.Rows[i]
	}
	want.Others = want.Rows[1:]
	wire := encoded(t, &want)
	d := decoder{reader: reader{bytes: wire}}
	require.True(t, d.isWorthHalving(planFor(reflect.TypeFor[[]row]()), n))
	assert.False(t, d.isWorthHalving(planFor(reflect.TypeFor[[]labelledRow]()), n), "it has an unmarshaller")

	var got reply
	require.NoError(t, scanAndDecode(wire, &got))
	assert.True(t, reflect.DeepEqual(want, got))

	for _, bad := range []int{n - 1, n / 2, n/2 - 1} {
		sent[bad] = true
		assert.ErrorContains(t, scanAndDecode(encoded(t, object{"Rows": sent}), new(reply)), fmt.Sprintf("Rows[%d]", bad), "the first error")
	}
}
