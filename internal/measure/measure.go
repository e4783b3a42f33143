// Package measure holds what the benchmarks of the recorder share.
package measure

import (
	"io"
	"runtime/trace"
	"slices"
	"testing"
	"time"

	"github.com/contrail/contrail"
	"github.com/contrail/contrail/agent"
)

// Recording runs work while the agent records with the given settings, and then
// throws the trace away.
func Recording(b *testing.B, settings string, work func()) {
	b.Helper()
	// A small max_disk keeps the trace that Stop writes small.
	if err := agent.Start("dir=" + b.TempDir() + ",max_disk=1M," + settings); err != nil {
		b.Fatal(err)
	}
	work()
	if err := agent.Stop(); err != nil {
		b.Fatal(err)
	}
}

// GoTracing runs work while Go's execution tracer records.
func GoTracing(b *testing.B, work func()) {
	b.Helper()
	if err := trace.Start(io.Discard); err != nil {
		b.Fatal(err)
	}
	defer trace.Stop()
	work()
}

// Best returns the nanoseconds for each of the n operations of loop, in the best
// of several rounds. Noise only ever adds time.
func Best(n int, loop func(n int)) float64 {
	best := time.Hour
	for range 15 {
		start := time.Now()
		loop(n)
		best = min(best, time.Since(start))
	}
	return float64(best) / float64(n)
}

// TwoReads returns the nanoseconds that two bare reads of the counter take.
func TwoReads() float64 { return Best(100_000, ReadPairs) }

// ReadPairs reads the counter twice, n times.
func ReadPairs(n int) {
	for range n {
		contrail.Counter()
		contrail.Counter()
	}
}

// Quantile returns the value that the fraction q of values is below. It sorts them.
func Quantile[T float64 | time.Duration](values []T, q float64) T {
	slices.Sort(values)
	return values[min(int(q*float64(len(values))), len(values)-1)]
}
