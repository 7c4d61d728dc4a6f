package main

import (
	"time"

	"github.com/punctual/punctual/internal/input"
)

// appendList lets a list's flag be given more than once.
func appendList(list *[]string) func(string) error {
	return func(text string) error {
		*list = append(*list, input.List(text)...)
		return nil
	}
}

// duration is a flag whose error says what to type.
type duration time.Duration

func (d *duration) String() string { return time.Duration(*d).String() }

func (d *duration) Set(text string) error {
	value, err := input.Duration(text)
	*d = duration(value)
	return err
}
