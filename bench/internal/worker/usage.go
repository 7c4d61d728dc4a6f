package worker

import (
	"context"
	"errors"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

// Usage is what a process has used so far.
type Usage struct {
	CPU  time.Duration // user and system
	Peak int64         // bytes of resident memory
}

func ownUsage() Usage {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	peak := usage.Maxrss
	if runtime.GOOS != "darwin" {
		peak <<= 10
	}
	return Usage{time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), peak}
}

// OwnCPU is the user and system time that this process has used.
func OwnCPU() time.Duration { return ownUsage().CPU }

// Usage is the worker's.
func (p *Process) Usage(ctx context.Context) (Usage, error) {
	return call[Usage](ctx, p, "Self.Usage", None{})
}

// CPU is the worker's [OwnCPU].
func (p *Process) CPU(ctx context.Context) (time.Duration, error) {
	usage, err := p.Usage(ctx)
	return usage.CPU, err
}

// Memory is the bytes of the worker's live heap and stacks, after garbage collection.
func (p *Process) Memory(ctx context.Context) (int64, error) {
	return call[int64](ctx, p, "Self.Memory", None{})
}

// SaveHeapProfile does nothing unless the worker is profiled.
func (p *Process) SaveHeapProfile(ctx context.Context) (err error) {
	if p.profile != "" {
		_, err = call[None](ctx, p, "Self.SaveHeapProfile", p.profile+".heap.prof")
	}
	return err
}

// SaveCPUProfile ends the profile that began with the worker, if there is one.
func (p *Process) SaveCPUProfile(ctx context.Context) (err error) {
	if p.profile != "" {
		_, err = call[None](ctx, p, "Self.StopCPUProfile", None{})
	}
	return err
}

// self has the commands that every worker serves.
type self struct{ cpuProfile *os.File }

func (*self) Usage(_ None, usage *Usage) error {
	*usage = ownUsage()
	return nil
}

func (*self) Memory(_ None, bytes *int64) error {
	for range 3 { // a pool takes two cycles to empty, and a stack shrinks by half in each
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	*bytes = int64(stats.HeapAlloc + stats.StackInuse)
	return nil
}

func (s *self) StartCPUProfile(path string, _ *None) (err error) {
	runtime.MemProfileRate = 64 << 10
	if s.cpuProfile, err = os.Create(path); err != nil {
		return err
	}
	return pprof.StartCPUProfile(s.cpuProfile)
}

func (s *self) StopCPUProfile(None, *None) error {
	pprof.StopCPUProfile()
	return s.cpuProfile.Close()
}

func (*self) SaveHeapProfile(path string, _ *None) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	runtime.GC()
	return errors.Join(pprof.WriteHeapProfile(f), f.Close())
}
