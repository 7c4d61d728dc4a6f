package codec

import (
	"net"
	"net/netip"
	"time"

	msgpack "github.com/hashicorp/go-msgpack/v2/codec"
)

// Types that between them use every feature of go-msgpack's mapping.

type (
	label string
	octet uint8
	blob  []byte
	pairs []string
)

func (pairs) MapBySlice() {}

// kept is a binary marshaller that keeps the bytes that it is given.
type kept struct{ Bytes []byte }

func (k *kept) MarshalBinary() ([]byte, error) { return k.Bytes, nil }
func (k *kept) UnmarshalBinary(b []byte) error {
	if len(b) > 0 {
		k.Bytes = b
	}
	return nil
}

// writeOnly is no marshaller, as it lacks the other half.
type writeOnly struct{ N int }

func (writeOnly) MarshalBinary() ([]byte, error) { panic("not to be called") }

// negated is a Selfer that is sent as a number.
type negated struct{ N int32 }

func (n *negated) CodecEncodeSelf(e *msgpack.Encoder) { e.MustEncode(-n.N) }
func (n *negated) CodecDecodeSelf(d *msgpack.Decoder) { d.MustDecode(&n.N); n.N = -n.N }

type even struct{ N uint8 }

func (e *even) IsZero() bool { return e.N%2 == 0 }

type tuple[T any] struct {
	_struct bool `codec:",toarray"` //nolint:unused // its tag is read
	First   T
	Second  string
}

type numbered struct {
	_struct bool   `codec:",uint"` //nolint:unused // its tag is read
	Name    string `codec:"1"`
}

type open struct {
	Known int
	rest  map[string]any
}

func (o *open) CodecMissingFields() map[string]any { return o.rest }
func (o *open) CodecMissingField(name []byte, v any) bool {
	o.rest = map[string]any{string(name): v}
	return true
}

type scalars struct {
	B   bool
	I   int
	I8  int8
	I16 int16
	I32 int32
	U   uint
	U8  uint8
	U16 uint16
	U32 uint32
	Ptr uintptr
	F32 float32
	F64 float64
	S   string
	L   label
	D   time.Duration
	T   time.Time
}

type sparse struct {
	_struct bool `codec:",omitempty"` //nolint:unused // its tag is read
	scalars
	Even  even
	Plain struct{ N int8 }
	List  struct{ L []int }
	Array [1]int
	Map   map[string]string
	Next  *sparse
	Any   any
}

type (
	Inner struct {
		Hidden, Promoted string
		*Innermost
	}
	Innermost struct{ Deep, Promoted int }
	Named     struct{ N int }
	Count     int
	Loop      struct {
		*Loop
		Turn int
	}
)

type embedding struct {
	Inner
	Named `codec:"named"`
	Count
	Loop
	Hidden   bool
	Renamed  int `codec:"a" json:"b"`
	ByJSON   int `json:"c,omitempty"`
	Skipped  int `codec:"-"`
	Dash     int `codec:"-,"`
	Callback func()
	Complex  complex128
	private  int //nolint:unused // it must not be sent
}

type zoo struct {
	Scalars   scalars
	Sparse    sparse
	Embedding embedding
	Bytes     []byte
	Blob      blob
	Octets    []octet
	Fixed     [4]byte
	Array     [2]label
	Strings   []string
	Pointers  []**int
	Tags      map[string]string
	ByLabel   map[label][]int16
	ByNumber  map[int8]*Named
	ByArray   map[[2]int8]bool
	Any       any
	Config    map[string]any
	Addr      netip.Addr
	IP        net.IP
	Kept      *kept
	WriteOnly writeOnly
	Children  []zoo
}

// oddities holds the types that go-msgpack or a Selfer decodes.
type oddities struct {
	Negated  []negated
	Tuple    *tuple[scalars]
	Numbered numbered
	Open     open
	Pairs    pairs
}
