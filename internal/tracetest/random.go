package tracetest

import (
	"math/rand/v2"

	"github.com/contrail/contrail/records"
)

// A Call is the truth about a call in a random log.
type Call struct {
	Func             uint32
	Depth            int
	Start, End, Self uint64
	Args             []uint64
	Events           []string
	Tail, Leaf       bool
}

// Random composes balanced threads with ids from 1, with recursion, arguments,
// events, changes of CPU and long pauses. It keeps to what llvm-xray needs: at
// most 16 blocks in a thread, and one time at which all threads begin. It also
// returns each thread's calls as they end.
func Random(seed uint64) (*records.Builder, [][]Call) {
	const process, start = 42, 1000
	rng, b := rand.New(rand.NewPCG(seed, 0)), new(records.Builder)
	threads := make([][]Call, 1+rng.IntN(5))
	for i := range threads {
		thread, now, blocks := uint32(i+1), uint64(start), 1
		b.Block(process, thread, now).Event(now, []byte("anchor"))
		step := func() uint64 {
			now += 1 + uint64(rng.ExpFloat64()*rng.ExpFloat64()*500)
			switch dice := rng.IntN(100); {
			case dice == 0:
				now += 1 << 33
			case dice < 4:
				b.CPU(uint16(rng.IntN(8)), now)
			case dice < 7 && blocks < 16:
				b.Block(process, thread, now)
				blocks++
			}
			return now
		}
		var call func(depth int) uint64
		call = func(depth int) uint64 {
			c := Call{Func: 1 + uint32(rng.IntN(6)), Depth: depth, Start: step(), Tail: rng.IntN(10) == 0, Leaf: true}
			for rng.IntN(8) == 0 {
				c.Args = append(c.Args, rng.Uint64())
			}
			b.Enter(c.Func, c.Start, c.Args...)
			var inner uint64
			for rng.IntN(depth+3) < 2 {
				if rng.IntN(6) > 0 {
					inner, c.Leaf = inner+call(depth+1), false
					continue
				}
				c.Events = append(c.Events, "event "+string(rune('a'+rng.IntN(26))))
				b.Event(step(), []byte(c.Events[len(c.Events)-1]))
			}
			if c.End = step(); c.Tail {
				b.TailExit(c.Func, c.End)
			} else {
				b.Exit(c.Func, c.End)
			}
			c.Self = c.End - c.Start - inner
			threads[i] = append(threads[i], c)
			return c.End - c.Start
		}
		for range 1 + rng.IntN(20) {
			call(0)
		}
	}
	return b, threads
}
