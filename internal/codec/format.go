package codec

import "encoding/binary"

// First bytes of msgpack items. The three fix formats hold a length in their low bits.
const (
	fixMap     = 0x80
	fixArray   = 0x90
	fixStr     = 0xa0
	nilByte    = 0xc0
	falseByte  = 0xc2
	trueByte   = 0xc3
	bin8       = 0xc4
	ext8       = 0xc7
	float32Tag = 0xca
	float64Tag = 0xcb
	uint8Tag   = 0xcc
	int8Tag    = 0xd0
	fixExt1    = 0xd4
	str8       = 0xd9
	str16      = 0xda
	array16    = 0xdc
	map16      = 0xde
	negFixInt  = 0xe0
)

// A family is a group of formats that differ only in size.
type family uint8

const (
	familyInvalid family = iota
	familyNil
	familyBool
	familyUint
	familyInt
	familyFloat
	familyString // also msgpack's bin, which go-msgpack does not tell apart
	familyExt
	familyArray
	familyMap
)

func (f family) String() string {
	return [...]string{
		"an invalid byte", "nil", "a boolean", "an integer", "an integer", "a float",
		"a string", "an extension", "an array", "a map",
	}[f]
}

// A familySet has one bit for each family.
type familySet uint16

func (s familySet) has(f family) bool { return s&(1<<f) != 0 }

// A format is what an item's first byte says about it. Every item has a number:
// a scalar's value, a string's or an extension's length, or a container's count.
type format struct {
	family family
	width  uint8 // how many bytes after the first hold the number
	number uint8 // the number itself, if width is 0
	size   uint8 // the item's whole length, or 0 if it is a container or its length follows
}

var formats = func() (all [256]format) {
	for i := range uint8(128) {
		all[i] = format{familyUint, 0, i, 1}
	}
	for i := range uint8(32) {
		all[fixStr+i] = format{familyString, 0, i, 1 + i}
		all[negFixInt+i] = format{familyInt, 0, negFixInt + i, 1}
	}
	for i := range uint8(16) {
		all[fixMap+i] = format{familyMap, 0, i, 0}
		all[fixArray+i] = format{familyArray, 0, i, 0}
	}
	for i := range uint8(5) {
		all[fixExt1+i] = format{familyExt, 0, 1 << i, 2 + 1<<i}
	}
	for i := range uint8(4) {
		all[uint8Tag+i] = format{familyUint, 1 << i, 0, 1 + 1<<i}
		all[int8Tag+i] = format{familyInt, 1 << i, 0, 1 + 1<<i}
	}
	for i := range uint8(3) {
		all[bin8+i] = format{familyString, 1 << i, 0, 0}
		all[str8+i] = format{familyString, 1 << i, 0, 0}
		all[ext8+i] = format{familyExt, 1 << i, 0, 0}
	}
	for i := range uint8(2) {
		all[array16+i] = format{familyArray, 2 << i, 0, 0}
		all[map16+i] = format{familyMap, 2 << i, 0, 0}
	}
	all[nilByte] = format{familyNil, 0, 0, 1}
	all[falseByte] = format{familyBool, 0, 0, 1}
	all[trueByte] = format{familyBool, 0, 1, 1}
	all[float32Tag] = format{familyFloat, 4, 0, 5}
	all[float64Tag] = format{familyFloat, 8, 0, 9}
	return all
}()

// read returns the number of an item in this format, given what follows its first byte.
func (f format) read(rest []byte) uint64 {
	switch f.width {
	case 0:
		return uint64(f.number)
	case 1:
		return uint64(rest[0])
	case 2:
		return uint64(binary.BigEndian.Uint16(rest))
	case 4:
		return uint64(binary.BigEndian.Uint32(rest))
	}
	return binary.BigEndian.Uint64(rest)
}
