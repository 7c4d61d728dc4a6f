package codec_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/punctual/punctual/codec"
)

func ExampleAppend() {
	request := struct{ AllowStale bool }{true}

	wire, err := codec.Append(nil, &request)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%q\n", wire)
	// Output: "\x81\xaaAllowStale\xc3"
}

func ExampleScanner() {
	var scanner codec.Scanner
	var received []byte
	for _, packet := range []string{"\x82\xa2ID\xa3w", "eb\xa8Prio", "rity\x32"} {
		received = append(received, packet...)
		value, ok, err := scanner.Scan(received, 1<<20)
		if err != nil {
			log.Fatal(err)
		}
		if !ok {
			fmt.Println("waiting for more")
			continue
		}

		var job struct {
			ID       string
			Priority int
		}
		if err := codec.Decode(value, &job); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%+v\n", job)
		received = received[value.Len():]
	}
	// Output:
	// waiting for more
	// waiting for more
	// {ID:web Priority:50}
}

func ExampleDecode_wrongType() {
	var scanner codec.Scanner
	value, _, err := scanner.Scan([]byte("\x81\xa4Jobs\x91\x81\xa8Priority\xa4high"), 1<<20)
	if err != nil {
		log.Fatal(err)
	}

	var reply struct{ Jobs []struct{ Priority int } }
	err = codec.Decode(value, &reply)

	fmt.Println(errors.Is(err, codec.ErrMalformed))
	fmt.Println(err)
	// Output:
	// true
	// malformed message: field Jobs[0].Priority: got a string, want int
}

func ExampleValue_WithMaxDecoded() {
	wire, _ := codec.Append(nil, new(make([]int, 1000)))
	value, _, _ := new(codec.Scanner).Scan(wire, len(wire))

	err := codec.Decode(value.WithMaxDecoded(1000), new([]int))
	fmt.Println(errors.Is(err, codec.ErrTooLarge))
	// Output: true
}
