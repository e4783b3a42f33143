//go:build linux

package bench_test

import (
	"context"
	"iter"
	"os/exec"
	"path/filepath"
	"runtime/trace"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/contrail/contrail/agent"
	"github.com/contrail/contrail/internal/measure"
	"github.com/contrail/contrail/internal/testenv"
)

const (
	only  = "budget=off,include=*bench_test.traced*"
	round = 200_000
)

//go:noinline
func tracedLeaf(a, b int) int { return a + b }

// tracedFramed has a stack check and a frame, like most functions.
//
//go:noinline
func tracedFramed(a, b int) int {
	if a < 0 {
		return len(strconv.Itoa(b))
	}
	return a + b
}

func callLeaf(n int) {
	for i := 0; i < n; {
		i = tracedLeaf(i, 1)
	}
}

func callFramed(n int) {
	for i := range n {
		tracedFramed(i, n)
	}
}

func goRegions(n int) {
	for range n {
		trace.StartRegion(context.Background(), "region").End()
	}
}

// xrayCall returns the nanoseconds that a call takes under XRay's FDR mode.
func xrayCall(b *testing.B) float64 {
	program := filepath.Join(b.TempDir(), "call")
	if out, err := exec.Command(testenv.Tool(b, "clang++-22"), "-O2", "-fxray-instrument", "-o", program, "testdata/call/call.cc").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	out, err := exec.Command(program).Output()
	ns, parseErr := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	if err != nil || parseErr != nil {
		b.Fatal(err, parseErr)
	}
	return ns
}

// BenchmarkCall times a traced call in a tight loop, the call itself included.
func BenchmarkCall(b *testing.B) {
	for _, c := range []struct {
		name, settings string
		loop           func(int)
	}{
		{"framed", only, callFramed},
		{"leaf", only, callLeaf},
		{"erased", only + ",func_duration_threshold_us=5", callFramed},
		{"argument", only + ",args=*bench_test.traced*", callFramed},
		{"monotonic", only + ",clock=monotonic", callFramed},
	} {
		b.Run(c.name, func(b *testing.B) {
			ns, reads, region, allocs := 1e9, 1e9, 1e9, 0.0
			measure.Recording(b, c.settings, func() {
				for b.Loop() {
					ns, reads = min(ns, measure.Best(round, c.loop)), min(reads, measure.TwoReads())
				}
				allocs = testing.AllocsPerRun(10, func() { c.loop(round) })
			})
			b.ReportMetric(ns, "ns/op")
			b.ReportMetric(allocs, "allocs/round") // go test hides allocs/op without -benchmem
			if b.ReportMetric(ns/reads, "x-two-reads"); c.name == "framed" {
				measure.GoTracing(b, func() { region = measure.Best(round, goRegions) })
				b.ReportMetric(region/ns, "x-faster-than-go-region")
				b.ReportMetric(xrayCall(b)/ns, "x-faster-than-xray")
			}
		})
	}
}

// BenchmarkTwoCPUs compares the calls of two busy goroutines with those of one.
// Bare reads of the counter show what the machine itself allows.
func BenchmarkTwoCPUs(b *testing.B) {
	scaling := func(loop func(int)) float64 {
		return 2 * measure.Best(5*round, loop) / measure.Best(5*round, func(n int) {
			var wg sync.WaitGroup
			wg.Go(func() { loop(n) })
			loop(n)
			wg.Wait()
		})
	}
	var traced, bare []float64
	measure.Recording(b, only, func() {
		for b.Loop() {
			traced, bare = append(traced, scaling(callFramed)), append(bare, scaling(measure.ReadPairs))
		}
	})
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(measure.Quantile(traced, 0.5), "x-one-cpu")
	b.ReportMetric(measure.Quantile(bare, 0.5), "x-one-cpu-bare")
}

// BenchmarkSwitch has two goroutines take turns after every call, by the
// runtime's quickest switch, and reports what tracing adds to each call.
func BenchmarkSwitch(b *testing.B) {
	turns := func(n int) {
		next, stop := iter.Pull(func(yield func(int) bool) {
			for yield(tracedFramed(1, 2)) {
			}
		})
		defer stop()
		for range n / 2 {
			next()
			tracedFramed(3, 4)
		}
	}
	untraced, traced, tight := 1e9, 1e9, 1e9
	for b.Loop() {
		untraced = min(untraced, measure.Best(round, turns))
		measure.Recording(b, only, func() {
			traced, tight = min(traced, measure.Best(round, turns)), min(tight, measure.Best(round, callFramed))
		})
	}
	b.ReportMetric(traced-untraced, "ns/op")
	b.ReportMetric((traced-untraced)/tight, "x-tight-loop")
}

// BenchmarkAPI sets regions, events and tags beside their counterparts in runtime/trace.
func BenchmarkAPI(b *testing.B) {
	goLogs := func(n int) {
		for range n {
			trace.Log(context.Background(), "request", "4bf92f3577b34da6")
		}
	}
	for _, c := range []struct {
		name         string
		ours, theirs func(int)
	}{
		{"region", func(n int) {
			for range n {
				agent.Region("region").End()
			}
		}, goRegions},
		{"event", func(n int) {
			for range n {
				agent.Event("request", "4bf92f3577b34da6")
			}
		}, goLogs},
		{"tag", func(n int) {
			for range n {
				agent.Tag("request", "4bf92f3577b34da6")
			}
		}, goLogs},
	} {
		b.Run(c.name, func(b *testing.B) {
			ours, theirs, allocs := 1e9, 1e9, 0.0
			for b.Loop() {
				measure.Recording(b, only, func() {
					ours, allocs = min(ours, measure.Best(round, c.ours)), testing.AllocsPerRun(10, func() { c.ours(round) })
				})
				measure.GoTracing(b, func() { theirs = min(theirs, measure.Best(round, c.theirs)) })
			}
			b.ReportMetric(ours, "ns/op")
			b.ReportMetric(measure.Best(round, c.ours), "ns-when-off")
			b.ReportMetric(allocs, "allocs/round") // go test hides allocs/op without -benchmem
			b.ReportMetric(theirs/ours, "x-faster-than-go")
		})
	}
}
