// Package defaults completes the numbers in a configuration.
package defaults

import "fmt"

// Fill replaces a zero with its default, and refuses a negative value by name.
func Fill[T ~int | ~int64](name string, value *T, byDefault T) error {
	if *value < 0 {
		return fmt.Errorf("%s is negative (%v)", name, *value)
	}
	if *value == 0 {
		*value = byDefault
	}
	return nil
}
