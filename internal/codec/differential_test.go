package codec

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A generator makes random types and values.
type generator struct {
	*rand.Rand
	maxEntries int
}

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) typ(depth int) reflect.Type {
	if depth == 0 {
		holder := pick(g, reflect.TypeFor[scalars](), reflect.TypeFor[zoo](), reflect.TypeFor[oddities]())
		return holder.Field(g.IntN(holder.NumField())).Type
	}
	switch g.IntN(6) {
	case 0:
		return reflect.SliceOf(g.typ(depth - 1))
	case 1:
		return reflect.ArrayOf(g.IntN(3), g.typ(depth-1))
	case 2:
		return reflect.PointerTo(g.typ(depth - 1))
	case 3:
		elem := g.typ(depth - 1)
		if elem.Kind() == reflect.Struct && g.maxEntries > 1 { // see TestMapEntriesDoNotLeakIntoOneAnother
			elem = reflect.PointerTo(elem)
		}
		return reflect.MapOf(reflect.TypeOf(pick[any](g, "", label(""), 0, uint16(0), false)), elem)
	}
	fields := make([]reflect.StructField, pick(g, 0, 1, 3, 17))
	for i := range fields {
		fields[i] = reflect.StructField{
			Name: fmt.Sprintf("F%d%s", i, strings.Repeat("x", pick(g, 0, 1, 40))),
			Type: g.typ(g.IntN(depth)),
			Tag:  pick(g, "", `codec:",omitempty"`, `codec:"-"`, reflect.StructTag(fmt.Sprintf(`json:"é%d"`, i))),
		}
	}
	return reflect.StructOf(fields)
}

// bits returns a number at or beside a power of two, where formats change.
func (g generator) bits() uint64 {
	return pick[uint64](g, 1, math.MaxUint64)<<g.IntN(64) + uint64(g.IntN(3)) - 1
}

func (g generator) fill(v reflect.Value, depth int) {
	if depth == 0 || g.IntN(6) == 0 {
		return
	}
	switch {
	case v.Type() == timeType && v.CanSet():
		v.Set(reflect.ValueOf(time.Unix(g.Int64N(1<<33), g.Int64N(1e9)).In(time.FixedZone("", 3600*g.IntN(3)))))
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			g.fill(field, depth-1)
		}
	case !v.CanSet():
	case v.CanInt():
		v.SetInt(int64(g.bits()))
	case v.CanUint():
		v.SetUint(g.bits())
	case v.CanFloat():
		v.SetFloat(g.NormFloat64())
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString(strings.Repeat(pick(g, "a", "\xff"), pick(g, 1, 5, 31, 32, 256)))
	default:
		g.fillHolder(v, depth-1)
	}
}

func (g generator) fillHolder(v reflect.Value, depth int) {
	filled := func(t reflect.Type) reflect.Value {
		elem := reflect.New(t).Elem()
		g.fill(elem, depth)
		return elem
	}
	switch v.Kind() {
	case reflect.Slice:
		n := pick(g, 0, 2, 2, 2, 16)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		fallthrough
	case reflect.Array:
		for i := range min(v.Len(), 3) {
			g.fill(v.Index(i), depth)
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range g.IntN(g.maxEntries + 1) {
			v.SetMapIndex(filled(v.Type().Key()), filled(v.Type().Elem()))
		}
	case reflect.Pointer:
		v.Set(filled(v.Type().Elem()).Addr())
	case reflect.Interface:
		v.Set(filled(reflect.TypeOf(pick[any](g,
			"", 0, 1.5, []any{}, [2]byte{}, map[string]any{}, scalars{}, &sparse{}, &kept{}, &negated{}))))
	}
}

func TestRandomValuesAreCodedAsByGoMsgpack(t *testing.T) {
	for seed := range uint64(3000) {
		g := generator{Rand: rand.New(rand.NewPCG(seed, 0)), maxEntries: 1 + 2*int(seed%2)}
		typ := g.typ(g.IntN(4))
		value := reflect.New(typ)
		g.fill(value.Elem(), 6)

		want := encoded(t, value.Interface())
		got, err := Append(nil, new(value.Interface()))
		require.NoError(t, err, "seed %d", seed)
		if g.maxEntries == 1 { // the order of entries is random
			require.Equal(t, want, got, "seed %d", seed)
		}
		require.Len(t, got, len(want), "seed %d", seed)

		ours, theirs := reflect.New(typ).Interface(), reflect.New(typ).Interface()
		require.NoError(t, decodeDynamic(got, ours), "seed %d", seed)
		require.NoError(t, libraryDecoded(want, theirs), "seed %d", seed)
		clear(got) // the result must not depend on it
		require.Equal(t, theirs, ours, "seed %d", seed)
	}
}

func TestLongLengthsAreCodedAsByGoMsgpack(t *testing.T) {
	for _, n := range []int{15, 16, math.MaxUint16, math.MaxUint16 + 1} {
		value := struct {
			S string
			L []bool
		}{strings.Repeat("x", n), make([]bool, n)}
		got, err := Append(nil, &value)
		require.NoError(t, err)
		assert.Equal(t, encoded(t, value), got)
	}
}

func TestEveryFormatFitsTheTypesThatItDoesInGoMsgpack(t *testing.T) {
	type target struct {
		scalars
		Any any
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[target]())[1:] {
		for _, value := range everyFormat {
			if field.Type.Kind() == reflect.String && formats[value[0]].family == familyArray {
				continue // see TestStricterThanGoMsgpack
			}
			wire := append(appendString([]byte{fixMap | 1}, field.Name), value...)
			var ours, theirs target
			ourErr, theirErr := scanAndDecode(wire, &ours), libraryDecoded(wire, &theirs)
			assert.Equal(t, theirErr == nil, ourErr == nil, "%x into %v: %v, %v", value, field.Type, ourErr, theirErr)
			assert.Equal(t, theirs, ours, "%x into %v", value, field.Type)
		}
	}
}

func TestStricterThanGoMsgpack(t *testing.T) {
	for name, c := range map[string]struct {
		wire   string
		target any
	}{
		"an array as a struct":        {"\x91\x01", new(Named)},
		"a map as a slice":            {"\x81\x01\x02", new([]int)},
		"an array as a string":        {"\x91\x41", new(string)},
		"a uint64 that would wrap":    {"\xcf\xff\xff\xff\xff\xff\xff\xff\xff", new(int64)},
		"a string that would be cut":  {"\xa3abc", new([2]byte)},
		"nil as a key":                {"\x81\xc0\x01", new(map[string]int)},
		"nonsense where a map is due": {"\x90" + strings.Repeat("\x01", 32), new(map[int]int)},
	} {
		assert.ErrorIs(t, decodeDynamic([]byte(c.wire), c.target), ErrMalformed, name)
		assert.NoError(t, libraryDecoded([]byte(c.wire), c.target), name)
	}
}

func TestMapEntriesDoNotLeakIntoOneAnother(t *testing.T) {
	type entry struct {
		N    int
		List []int
	}
	wire := []byte("\x82\xa1x\x82\xa1N\x01\xa4List\x91\x01\xa1y\x81\xa4List\x91\x02")
	assert.Equal(t, map[string]entry{"x": {1, []int{1}}, "y": {0, []int{2}}}, decoded[map[string]entry](t, wire))

	var theirs map[string]entry
	require.NoError(t, libraryDecoded(wire, &theirs))
	assert.Equal(t, map[string]entry{"x": {1, []int{2}}, "y": {1, []int{2}}}, theirs, "go-msgpack reuses one struct")
}

// hasOddKeys reports whether a map in the next value repeats a key, where
// go-msgpack merges what we replace, or has an empty one, which it cannot skip.
func hasOddKeys(r *reader) bool {
	if f := r.peek(); f != familyArray && f != familyMap {
		r.skip()
		return false
	}
	it, seen := r.next(), map[string]bool{"": true}
	for range it.number {
		if it.family == familyMap {
			var key any
			if libraryDecoded(r.skip(), &key) != nil || seen[fmt.Sprint(key)] {
				return true
			}
			if _, isMap := key.(map[string]any); isMap {
				return true
			}
			seen[fmt.Sprint(key)] = true
		}
		if hasOddKeys(r) {
			return true
		}
	}
	return false
}

// canonical returns a form in which NaNs are equal.
func canonical(t *testing.T, v any) (wire []byte) {
	h := newHandle()
	h.Canonical = true
	require.NoError(t, msgpack.NewEncoderBytes(&wire, h).Encode(v))
	return wire
}

func FuzzDecode(f *testing.F) {
	var targets []reflect.Type
	for _, holder := range []reflect.Type{reflect.TypeFor[zoo](), reflect.TypeFor[oddities]()} {
		for field := range holder.Fields() {
			targets = append(targets, field.Type)
		}
	}
	for i, typ := range targets {
		for seed := range uint64(3) {
			value := reflect.New(typ)
			generator{rand.New(rand.NewPCG(seed, 0)), 1}.fill(value.Elem(), 3)
			f.Add(encoded(f, value.Interface()), uint8(i))
		}
	}

	f.Fuzz(func(t *testing.T, wire []byte, target uint8) {
		v, _, err := scanInSteps(wire, len(wire), len(wire))
		if err != nil {
			return
		}
		p := planFor(targets[int(target)%len(targets)])
		ours, theirs := reflect.New(p.typ).Interface(), reflect.New(p.typ).Interface()
		estimate, mismatch := estimateSize(wire, ours)

		if err := decodeDynamic(wire, ours); err != nil {
			require.Contains(t, []error{ErrMalformed, ErrTooLarge}, err.(*fieldError).class) //nolint:errorlint // it is not wrapped
			require.False(t, strings.ContainsFunc(err.Error(), unicode.IsControl), "%q", err)
			return
		}
		require.Nil(t, mismatch, "the size estimate refuses what the decoder accepts")
		if p.worst.lenient {
			return // go-msgpack may not survive it unguarded
		}
		require.LessOrEqual(t, estimate, p.worst.of(v), "the quick bound is no bound")

		if hasOddKeys(&reader{bytes: wire}) {
			return
		}
		if err := libraryDecoded(wire, theirs); err != nil {
			require.ErrorContains(t, err, "decoding time", "go-msgpack reads times even in fields that it skips")
		} else if !reflect.DeepEqual(theirs, ours) {
			require.Equal(t, canonical(t, theirs), canonical(t, ours))
		}
	})
}
