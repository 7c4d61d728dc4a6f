package codec_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/punctual/punctual/internal/codec"
)

type keeper struct {
	Title   string `codec:",omitempty"`
	Inner   *keptPart
	Parts   []keptPart
	Unknown []byte `keep:"unknown"`
}

type keptPart struct {
	Name  string
	Size  int
	Parts []*keptPart
}

type tree = map[string]any

func recoded[To, From any](t *testing.T, from From) (to To) {
	t.Helper()
	encoded, err := codec.Append(nil, &from)
	require.NoError(t, err)
	var s codec.Scanner
	v, _, err := s.Scan(encoded, len(encoded))
	require.NoError(t, err)
	require.Equal(t, len(encoded), v.Len())
	require.NoError(t, codec.Decode(v, &to))
	return to
}

func TestUnknownFieldsSurviveAtAnyDepth(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		extend := func(v tree) tree {
			for i := range random.IntN(3) * random.IntN(12) {
				v[fmt.Sprint("x", i)] = []any{nil, "\xff", int64(-7), 1.5, []any{tree{"b": true, "a": "", "c": nil}}}[random.IntN(5)]
			}
			return v
		}
		var parts func(depth int) []any
		parts = func(depth int) []any {
			list := []any{}
			for i := range random.IntN(4 - depth) {
				list = append(list, extend(tree{"Name": fmt.Sprint(i), "Size": int64(i), "Parts": parts(depth + 1)}))
			}
			return list
		}
		sent := extend(tree{"Title": "t", "Parts": parts(0), "Inner": extend(tree{"Name": "", "Size": int64(1), "Parts": parts(1)})})

		kept := recoded[keeper](t, sent)

		require.Equal(t, sent, recoded[tree](t, kept), "seed %d", seed)
		require.Equal(t, kept, recoded[keeper](t, sent), "seed %d: maps come in any order", seed)
	}
}

func TestEditsWinOverUnknownFields(t *testing.T) {
	part := func(name string, size int64) tree { return tree{"Name": name, "Size": size, "Parts": nil, "x": name} }
	kept := recoded[keeper](t, tree{"Title": "t", "Inner": part("i", 1), "Parts": []any{part("a", 1), part("b", 2), part("c", 3)}})

	kept.Title, kept.Inner = "", nil
	kept.Parts = []keptPart{{Name: "c"}, {Name: "new"}, kept.Parts[0]}

	assert.Equal(t, tree{
		"Inner": nil,
		"Parts": []any{part("c", 0), tree{"Name": "new", "Size": int64(0), "Parts": nil}, part("a", 1)},
	}, recoded[tree](t, kept))
}

func TestUnknownFieldsOfAnEmbeddedStruct(t *testing.T) {
	type wider struct {
		keeper
		Extra string
		Inner struct{ Other string }
	}
	sent := tree{"Extra": "read", "Parts": nil, "Inner": tree{"Name": "n", "Other": "o"}}
	w := recoded[wider](t, sent)
	assert.Equal(t, sent, recoded[tree](t, w))

	w.Extra = "edited"
	assert.Equal(t, "edited", recoded[tree](t, w)["Extra"])
	assert.Equal(t, "read", recoded[tree](t, w.keeper)["Extra"])
}

func TestNothingIsKeptIfAllIsDeclared(t *testing.T) {
	sent := keeper{Title: "t", Parts: []keptPart{{Name: "a", Parts: []*keptPart{nil}}}}
	assert.Equal(t, sent, recoded[keeper](t, sent))
}

func TestDamagedUnknownFieldsAreAnError(t *testing.T) {
	for _, damaged := range []string{"\xc1", "\x81\xa1", "\x80\x80", "\x01", "\xdf\xff\xff\xff\xff"} {
		_, err := codec.Append(nil, &keeper{Unknown: []byte(damaged)})
		assert.ErrorContains(t, err, "field Unknown", "%q", damaged)
	}
}
