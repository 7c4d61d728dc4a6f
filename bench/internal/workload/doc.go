// Package workload is what every contender carries: the requests, the data that
// servers answer with, and the checks that keep a broken contender from looking fast.
package workload
