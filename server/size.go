package server

import "reflect"

// looksLarge tells a large reply from a small one without encoding it, by reading no more than a small one holds.
func looksLarge(reply reflect.Value) bool { return spend(reply, largeReply) < 0 }

// spend takes a rough size of v from bytes. It stops once they are used up, so a cycle ends too.
func spend(v reflect.Value, bytes int) int {
	const fieldName = 8
	if bytes--; bytes < 0 {
		return bytes
	}
	switch v.Kind() {
	case reflect.String:
		bytes -= v.Len()
	case reflect.Pointer, reflect.Interface:
		bytes = spend(v.Elem(), bytes)
	case reflect.Slice, reflect.Array:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return bytes - v.Len()
		}
		for i := 0; i < v.Len() && bytes >= 0; i++ {
			bytes = spend(v.Index(i), bytes)
		}
	case reflect.Map:
		for entry := v.MapRange(); bytes >= 0 && entry.Next(); {
			bytes = spend(entry.Value(), spend(entry.Key(), bytes))
		}
	case reflect.Struct:
		for i := 0; i < v.NumField() && bytes >= 0; i++ {
			if field := v.Field(i); field.CanInterface() || field.Kind() == reflect.String { // a marshaller may send the string
				bytes = spend(field, bytes-fieldName)
			}
		}
	}
	return bytes
}

// keySize is about the memory of a key, which a caller chooses.
func keySize[Key comparable](key Key) int {
	return int(reflect.TypeFor[Key]().Size()) + textIn(reflect.ValueOf(key))
}

// textIn follows no pointer: what a key points to is its owner's, and may be changing.
func textIn(v reflect.Value) (bytes int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Interface:
		return textIn(v.Elem())
	case reflect.Array:
		for i := range v.Len() {
			bytes += textIn(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			bytes += textIn(v.Field(i))
		}
	}
	return bytes
}
