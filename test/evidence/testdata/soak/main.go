// Soak is Caddy with goroutines that make trouble for the agent. Each second it
// prints how much they have made.
package main

import (
	"fmt"
	"io"
	"log"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"sync/atomic"
	"time"

	caddy "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	"github.com/contrail/contrail/agent"
)

// every does something again and again, with a pause between, and counts the times.
func every(pause time.Duration, do func(n int64) error) *atomic.Int64 {
	var count atomic.Int64
	go func() {
		for ; ; time.Sleep(pause) {
			if err := do(count.Add(1)); err != nil && agent.ReadStatus().Recording {
				log.Fatal(err)
			}
		}
	}()
	return &count
}

func main() {
	collections := every(50*time.Millisecond, func(int64) error { runtime.GC(); return nil })
	changes := every(100*time.Millisecond, func(n int64) error { runtime.GOMAXPROCS(1 + int(n%8)); return nil })
	profiles := every(time.Second/2, func(int64) error {
		defer pprof.StopCPUProfile()
		defer time.Sleep(time.Second)
		return pprof.StartCPUProfile(io.Discard)
	})
	traces := every(time.Second, func(int64) error {
		defer trace.Stop()
		defer time.Sleep(time.Second / 2)
		return trace.Start(io.Discard)
	})
	repatches := every(100*time.Millisecond, func(n int64) error {
		pattern := []string{"net/http.*", "*caddy*", "*Write*", "sync.*", "*"}[n%5]
		if _, err := agent.Unpatch(pattern); err != nil {
			return err
		}
		_, err := agent.Patch(pattern)
		return err
	})
	every(2*time.Second, func(int64) error {
		_, err := agent.SaveSnapshot("soak")
		return err
	})
	every(time.Second, func(int64) error {
		_, err := fmt.Printf("%d forced collections, %d changes of GOMAXPROCS, %d CPU profiles, %d execution traces, %d re-patches\n",
			collections.Load(), changes.Load(), profiles.Load(), traces.Load(), repatches.Load())
		return err
	})
	caddy.Main()
}
