package header

import "iter"

// Strings yields the keys and values of those fields of a map that are strings and not
// empty, such as a request's region. It stops at anything that it cannot read.
func Strings(value []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, text []byte) bool) {
		entries, rest, ok := cutMap(value)
		for ; ok && entries > 0; entries-- {
			var key []byte
			if key, rest, ok = cutString(rest); !ok {
				return
			}
			if text, after, isString := cutString(rest); isString {
				rest, ok = after, len(text) == 0 || yield(key, text)
			} else {
				rest, ok = cutValue(rest)
			}
		}
	}
}
