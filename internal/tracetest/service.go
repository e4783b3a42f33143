package tracetest

import (
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/contrail/contrail/records"
)

// The functions of a service stand in layers, and each calls some of three in the next.
const layers, layerWidth = 8, 25

// WriteService writes the trace of a busy service, with about the given number
// of calls in each goroutine. About 200 goroutines are alive at any time.
func WriteService(out io.Writer, goroutines, calls int) error {
	const start, meanGap, alive = 1000, 400, 200
	var names []string
	for i := range layers * layerWidth {
		names = append(names, fmt.Sprintf("example.com/shop/layer%d.(*Service).Step%d", i/layerWidth, i))
	}
	life := uint64(calls * meanGap)
	o := NewOwn(records.Info{Program: "shop", PID: 42, Start: start, End: start + life + life*uint64(goroutines)/alive}, names...)
	w := records.NewWriter(out, ownHeader())
	flush := func() {
		_ = w.Write(o.Records()...) // Close returns the error
		o.Builder = records.Builder{}
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for g := range goroutines {
		now, left := start+life*uint64(g)/alive, calls
		o.Goroutine(uint32(g+1)).CPU(uint16(g%8), now)
		flush()
		step := func(kind records.FunctionKind, n int) {
			delta := 20 + uint32(rng.ExpFloat64()*rng.ExpFloat64()*(meanGap/2-20))
			_ = w.Write(records.Function{Kind: kind, ID: uint32(n + 1), Delta: delta})
		}
		var call func(n int)
		call = func(n int) {
			left--
			step(records.Entry, n)
			for i, dice := 0, rng.Uint32(); i < 3 && left > 0 && n/layerWidth+1 < layers; i++ {
				if dice>>i&1 != 0 {
					call((n/layerWidth+1)*layerWidth + (n*7+i*3)%layerWidth)
				}
			}
			step(records.Exit, n)
		}
		for left > 0 {
			call(rng.IntN(3))
		}
	}
	o.end()
	flush()
	return w.Close()
}
