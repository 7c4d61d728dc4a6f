// Package retry is the arithmetic of retrying a long poll: how long each attempt
// may ask to wait ([Deadline]) and how long to pause between attempts
// ([Backoff]). It does no I/O and reads no clock.
package retry
