package watch

import (
	"reflect"
	"unsafe"
)

// equal is [reflect.DeepEqual], with a short cut for a copy, such as a row that client.ReuseRows has kept.
func equal[T any](a, b *T) bool {
	size := unsafe.Sizeof(*a)
	return unsafe.String((*byte)(unsafe.Pointer(a)), size) == unsafe.String((*byte)(unsafe.Pointer(b)), size) || reflect.DeepEqual(a, b)
}

// listsDiffer is a quick look at the top-level lists of two replies, before a slow and full one. A change
// nearly always shows in a list's length, or in a uint64 of one of its rows, such as ModifyIndex.
func listsDiffer(a, b reflect.Value) bool {
	if a.Kind() != reflect.Struct {
		return false
	}
	for i := range a.NumField() {
		if x, y := a.Field(i), b.Field(i); x.Kind() == reflect.Slice && (x.Len() != y.Len() || indexesDiffer(x, y)) {
			return true
		}
	}
	return false
}

func indexesDiffer(a, b reflect.Value) bool {
	var indexes []int
	if row := a.Type().Elem(); row.Kind() == reflect.Struct {
		for field := range row.Fields() {
			if field.Type.Kind() == reflect.Uint64 {
				indexes = append(indexes, field.Index[0])
			}
		}
	}
	for i := 0; indexes != nil && i < a.Len(); i++ {
		x, y := a.Index(i), b.Index(i)
		for _, field := range indexes {
			if x.Field(field).Uint() != y.Field(field).Uint() {
				return true
			}
		}
	}
	return false
}
