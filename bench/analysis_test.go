//go:build linux

package bench_test

import (
	"bufio"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/contrail/contrail/internal/testenv"
	"github.com/contrail/contrail/internal/tracetest"
	"github.com/contrail/contrail/trace"
)

// These benchmarks time whole processes. Run them with -benchtime 3x or so.

var analysisCommands = [][]string{
	{"account"},
	{"stack"},
	{"graph", "-e", "med", "-v", "99p"},
	{"convert", "-f", "trace_event"},
}

// BenchmarkAnalysis runs each command beside llvm-xray's, on 100 MB from clang's
// runtime and on 100 MB in 100,000 goroutines.
func BenchmarkAnalysis(b *testing.B) {
	peer, ours := testenv.Tool(b, "llvm-xray-22"), analysisTool(b)
	for _, input := range []struct {
		name string
		make func(*testing.B) string
	}{
		{"clang", func(b *testing.B) string { return tracetest.RunWorkload(b, tracetest.BuildWorkload(b), "6500000") }},
		{"goroutines", func(b *testing.B) string { return analysisService(b, 100_000, 60) }},
	} {
		b.Run(input.name, func(b *testing.B) {
			log := input.make(b)
			for _, command := range analysisCommands {
				args := append(slices.Clone(command), log)
				b.Run(command[0], func(b *testing.B) {
					// llvm-xray's memory for trace_event grows with the square of the threads, and
					// even 2,000 of these exhaust a machine. It is timed on as many calls in 10.
					peerArgs := args
					if input.name == "goroutines" && command[0] == "convert" {
						peerArgs = append(slices.Clone(command), analysisService(b, 10, 600_000))
					}
					// Its first run may have to fault 2 GB in from a virtual machine's host.
					theirs := analysisRun(b, peer, peerArgs)
					if again := analysisRun(b, peer, peerArgs); again.wall < theirs.wall {
						theirs = again
					}
					mine := analysisBest(b, ours, args)
					b.ReportMetric(theirs.wall.Seconds(), "llvm-s")
					b.ReportMetric(theirs.megabytes, "llvm-MB")
					b.ReportMetric(float64(theirs.wall)/float64(mine.wall), "x-faster")
					b.ReportMetric(float64(theirs.cpu)/float64(mine.cpu), "x-less-cpu")
					b.ReportMetric(theirs.megabytes/mine.megabytes, "x-less-memory")
				})
			}
		})
	}
}

// BenchmarkAnalysisGrowth runs each command on 1 GB from clang's runtime. A
// growth of 1 is linear: ten times as long as on 100 MB.
func BenchmarkAnalysisGrowth(b *testing.B) {
	ours, program := analysisTool(b), tracetest.BuildWorkload(b)
	small, large := tracetest.RunWorkload(b, program, "6500000"), tracetest.RunWorkload(b, program, "65000000")
	for _, command := range analysisCommands {
		b.Run(command[0], func(b *testing.B) {
			args := append(slices.Clone(command), small)
			base := min(analysisRun(b, ours, args).wall, analysisRun(b, ours, args).wall)
			mine := analysisBest(b, ours, append(slices.Clone(command), large))
			b.ReportMetric(float64(mine.wall)/float64(10*base), "growth")
		})
	}
}

// BenchmarkAnalysisWalk opens 50 million calls with the library and visits each.
func BenchmarkAnalysisWalk(b *testing.B) {
	for name, goroutines := range map[string]int{"one-block": 1, "100000-goroutines": 100_000} {
		b.Run(name, func(b *testing.B) {
			const calls = 50_000_000
			log := analysisService(b, goroutines, calls/goroutines)
			for b.Loop() {
				t, err := trace.Open(log)
				if err != nil {
					b.Fatal(err)
				}
				var counts []*[16]int // a cache line or two for each core
				t.Walk(trace.Filter{}, func() trace.Visitor {
					count := new([16]int)
					counts = append(counts, count)
					return trace.Visitor{Exit: func(*trace.Call) bool { count[0]++; return true }}
				})
				left := calls
				for _, count := range counts {
					left -= count[0]
				}
				if t.Close(); left != 0 {
					b.Fatalf("%d calls were not visited", left)
				}
			}
		})
	}
}

func analysisTool(b *testing.B) string {
	path := filepath.Join(b.TempDir(), "contrail")
	if out, err := exec.Command("go", "build", "-o", path, "../cmd/contrail").CombinedOutput(); err != nil {
		b.Fatalf("build contrail: %v\n%s", err, out)
	}
	return path
}

func analysisService(b *testing.B, goroutines, calls int) string {
	f, err := os.Create(filepath.Join(b.TempDir(), "shop.xray"))
	if err != nil {
		b.Fatal(err)
	}
	w := bufio.NewWriter(f)
	if err := cmp.Or(tracetest.WriteService(w, goroutines, calls), w.Flush(), f.Close()); err != nil {
		b.Fatal(err)
	}
	return f.Name()
}

type analysisCost struct {
	wall, cpu time.Duration
	megabytes float64
}

// analysisRun runs a program with its output thrown away. Linux counts this
// process's peak memory into the child's, so a small figure is an upper bound.
func analysisRun(b *testing.B, program string, args []string) analysisCost {
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stderr = &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		b.Fatalf("%v: %v\n%.2000s", cmd, err, &stderr)
	}
	state := cmd.ProcessState
	return analysisCost{time.Since(start), state.UserTime() + state.SystemTime(), float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024}
}

// analysisBest is the timed loop. It reports and returns the quickest run.
func analysisBest(b *testing.B, program string, args []string) analysisCost {
	// Shrink the peak that each child inherits to what this process needs now.
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		b.Fatal(err)
	}
	var runs []analysisCost
	for b.Loop() {
		runs = append(runs, analysisRun(b, program, args))
	}
	best := slices.MinFunc(runs, func(x, y analysisCost) int { return cmp.Compare(x.wall, y.wall) })
	b.ReportMetric(best.wall.Seconds(), "s")
	b.ReportMetric(best.megabytes, "MB")
	return best
}
