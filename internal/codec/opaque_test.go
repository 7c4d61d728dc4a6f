package codec

import (
	"math/big"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type onlyJSON struct{ n int }

func (onlyJSON) MarshalJSON() ([]byte, error) { return []byte("1"), nil }

func TestAStructThatExportsNothingTravelsAsItsText(t *testing.T) {
	type rule struct {
		big.Rat
		Quota, Zero, None *big.Int
		Matches           []*regexp.Regexp
	}
	wire, err := Append(nil, &rule{*big.NewRat(1, 3), big.NewInt(42), new(big.Int), nil, []*regexp.Regexp{regexp.MustCompile("^/admin")}})
	require.NoError(t, err)

	got := decoded[rule](t, wire)

	assert.Equal(t, []string{"1/3", "42", "0", "^/admin"}, []string{got.String(), got.Quota.String(), got.Zero.String(), got.Matches[0].String()})
	assert.NotNil(t, got.Zero)
	assert.Nil(t, got.None)
}

func TestAStructThatWouldArriveEmptyIsRefused(t *testing.T) {
	_, err := Append(nil, &struct{ Field onlyJSON }{onlyJSON{1}})
	require.ErrorIs(t, err, errNoText)
	assert.ErrorContains(t, err, "field Field")

	_, err = Append(nil, &tuple[*big.Int]{First: big.NewInt(1)})
	assert.ErrorIs(t, err, errInDelegated)
}
