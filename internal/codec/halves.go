package codec

import (
	"cmp"
	"reflect"
	"runtime"
	"sync"
)

// A list is decoded in halves from this size on, where that takes milliseconds.
const (
	halvedRows  = 1 << 10
	halvedBytes = 1 << 20
)

// isWorthHalving leaves out types that have code of their own, which may not expect a second goroutine.
func (d *decoder) isWorthHalving(p *plan, n int) bool {
	return n >= halvedRows && len(d.bytes)-d.pos >= halvedBytes && !d.halved && d.rows == nil && !p.worst.ownCode && runtime.GOMAXPROCS(0) > 1
}

// halves fills a long list on two goroutines, since its caller waits longer for this than for the network.
func (d *decoder) halves(p *plan, v reflect.Value, n int) *fieldError {
	second := decoder{reader: d.reader, halved: true}
	var late *fieldError
	var wg sync.WaitGroup
	wg.Go(func() {
		for range n / 2 {
			second.skip()
		}
		late = second.elements(p, v, n/2, n)
	})
	d.halved = true
	early := d.elements(p, v, 0, n/2)
	wg.Wait()
	d.pos, d.halved = second.pos, false
	return cmp.Or(early, late)
}
