package codec

import "reflect"

type zeroer interface{ IsZero() bool }

// isEmpty reports whether the omitempty option leaves v out, by go-msgpack's rules.
func isEmpty(v reflect.Value) (bool, error) {
	switch v.Kind() {
	case reflect.Invalid:
		return true, nil
	case reflect.Array, reflect.Map, reflect.Slice, reflect.String:
		return v.Len() == 0, nil
	case reflect.Float32, reflect.Float64:
		return v.Float() == 0, nil
	case reflect.Struct:
		return isEmptyStruct(v)
	}
	return v.IsZero(), nil
}

func isEmptyStruct(v reflect.Value) (empty bool, err error) {
	defer recoverInto(&err)
	receiver := v
	if v.CanAddr() {
		receiver = v.Addr()
	}
	if z, ok := reflect.TypeAssert[zeroer](receiver); ok {
		return z.IsZero(), nil
	}
	return v.Type().Comparable() && v.IsZero(), nil
}
