// Package observe lets a test see what the code under test allocates and prints.
package observe

import (
	"runtime"
	"runtime/debug"
	"slices"
)

// LiveBytes is the heap and the stacks that are in use after a collection.
func LiveBytes() int64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}

// Allocated is how many bytes the whole process allocated while f ran.
func Allocated(f func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

// UnderRaceDetector reports whether the program was built with -race, which changes what it allocates.
func UnderRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
