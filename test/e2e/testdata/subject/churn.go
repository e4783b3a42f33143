package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/contrail/contrail/agent"
)

// churn ROUNDS DIR STRESS... has eight goroutines call serial for some rounds each,
// while others make trouble. Snapshots go to DIR. It prints how many calls it made.
func init() {
	scenarios["churn"] = func() {
		var workers, troublemakers sync.WaitGroup
		var done atomic.Bool
		for _, name := range os.Args[4:] {
			troublemakers.Go(func() {
				for n := 0; !done.Load(); n++ {
					stresses[name](n)
				}
			})
		}
		var calls atomic.Int64
		for i := range 8 {
			workers.Go(func() {
				c := &counter{rand: rand.New(rand.NewPCG(2, uint64(i)))}
				for range number(2) {
					serial(c, 5)
				}
				calls.Add(c.calls)
			})
		}
		workers.Wait()
		done.Store(true)
		troublemakers.Wait()
		fmt.Println(calls.Load())
	}
}

var stresses = map[string]func(n int){
	"gc": func(int) {
		debug.SetGCPercent(1)
		runtime.GC()
	},
	"profile": func(int) {
		check(pprof.StartCPUProfile(io.Discard))
		time.Sleep(200 * time.Millisecond)
		pprof.StopCPUProfile()
	},
	"trace": func(int) {
		check(trace.Start(io.Discard))
		time.Sleep(50 * time.Millisecond)
		trace.Stop()
	},
	"procs": func(n int) {
		runtime.GOMAXPROCS(1 + n%7)
		time.Sleep(5 * time.Millisecond)
	},
	"repatch": func(n int) {
		patterns := [][]string{nil, {"main.serial"}}[n%2]
		_, _ = agent.Unpatch(patterns...) // an untraced run has nothing to patch
		runtime.Gosched()
		_, _ = agent.Patch(patterns...)
		time.Sleep(time.Millisecond)
	},
	"snapshot": func(n int) {
		time.Sleep(5 * time.Millisecond)
		f, err := os.Create(filepath.Join(os.Args[3], fmt.Sprintf("snapshot%d.xray", n%8)))
		check(err)
		check(agent.Snapshot(f))
		check(f.Close())
	},
	"restart": func(int) {
		time.Sleep(5 * time.Millisecond)
		check(agent.Stop())
		check(agent.Start(os.Getenv("CONTRAIL")))
	},
}

type counter struct {
	rand  *rand.Rand
	calls int64
}

// serial is recursive, and opens and closes each call with the call's own number,
// so a reader can tell an entry that was paired with another call's exit.
//
//go:noinline
func serial(c *counter, depth int) {
	c.calls++
	n := strconv.FormatInt(c.calls, 10)
	agent.Event("in", n)
	for i := c.rand.IntN(3); i > 0 && depth > 0; i-- {
		serial(c, depth-1)
	}
	if c.rand.IntN(50) == 0 {
		runtime.Gosched()
	}
	agent.Event("out", n)
}

// profile FILE writes a CPU profile of the calls that churn makes.
func init() {
	scenarios["profile"] = func() {
		f, err := os.Create(os.Args[2])
		check(err)
		check(pprof.StartCPUProfile(f))
		c := &counter{rand: rand.New(rand.NewPCG(3, 4))}
		for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
			serial(c, 5)
		}
		pprof.StopCPUProfile()
	}
}
