// Package tsc chooses the clock that stamps records, measures its rate, and
// ties its ticks to the wall clock.
//
// It is not meant for users, and its API may change in any release.
package tsc

import (
	"math"
	"time"

	"github.com/contrail/contrail"
	"github.com/contrail/contrail/internal/goruntime"
)

// A Clock is a source of ticks.
type Clock uint32

const (
	// Counter is the CPU's own counter.
	Counter Clock = iota
	// Monotonic is the kernel's monotonic clock, in nanoseconds. It costs more
	// to read, and takes over where the counter cannot be trusted.
	Monotonic
)

// Best returns Counter if it ticks at one rate on all CPUs, and otherwise
// Monotonic with the reason.
func Best() (c Clock, reason string) {
	if reason := distrust(); reason != "" {
		return Monotonic, reason
	}
	return Counter, ""
}

// Now reads the clock. Probes call it, hence the directives.
//
//go:nosplit
//go:norace
func (c Clock) Now() uint64 {
	if c == Counter {
		return contrail.Counter()
	}
	return uint64(goruntime.Nanotime())
}

// String returns "counter" or "monotonic".
func (c Clock) String() string {
	if c == Counter {
		return "counter"
	}
	return "monotonic"
}

// Flags returns the two flags of a log's header: whether the clock keeps its
// rate when the CPU's frequency changes, and whether it runs while the CPU sleeps.
func (c Clock) Flags() (constant, nonstop bool) {
	steady := c == Monotonic || invariant()
	return steady, steady
}

// A Reading is a tick and the time of another clock at that tick.
type Reading struct {
	Tick  uint64
	Nanos int64
	doubt uint64 // ticks; Tick is off by at most half of this
}

// Wall reads c together with the wall clock, in Unix nanoseconds.
func (c Clock) Wall() Reading {
	return c.against(func() int64 { return time.Now().UnixNano() })
}

// against brackets a read of other between two reads of c, and keeps the
// tightest of several tries, so that an interrupt does not spoil the result.
func (c Clock) against(other func() int64) Reading {
	best := Reading{doubt: math.MaxUint64}
	for range 8 {
		before := c.Now()
		nanos := other()
		if doubt := c.Now() - before; doubt < best.doubt {
			best = Reading{before + doubt/2, nanos, doubt}
		}
	}
	return best
}

// A Calibration measures a clock's rate over the time that its caller spends
// on other work. CPUID's figure is absent or wrong in most virtual machines.
type Calibration struct {
	clock Clock
	first Reading
}

// Calibrate starts a measurement.
func (c Clock) Calibrate() Calibration { return Calibration{c, c.against(rawNanos)} }

// Frequency ends the measurement and returns ticks per second, right to 0.02%.
// That takes a baseline 5,000 times the doubt in the two readings, which is
// about a millisecond; Frequency waits for whatever part has not yet passed.
func (m Calibration) Frequency() uint64 {
	if m.clock == Monotonic {
		return uint64(time.Second)
	}
	// A counter that advances in coarse steps, as under emulation, would need seconds.
	const longest = 50 * time.Millisecond
	for {
		last := m.clock.against(rawNanos)
		ticks, nanos := last.Tick-m.first.Tick, last.Nanos-m.first.Nanos
		doubt := (m.first.doubt+last.doubt)/2 + step(m.clock)
		if ticks/5000 >= doubt || nanos >= int64(longest) {
			return uint64(math.Round(float64(ticks) / float64(nanos) * 1e9))
		}
	}
}

// step returns the least amount by which c advances.
func step(c Clock) uint64 {
	first := c.Now()
	for range 1 << 16 {
		if next := c.Now(); next != first {
			return next - first
		}
	}
	return 1
}

// Ticks converts a duration to ticks of a clock of the given frequency.
func Ticks(d time.Duration, frequency uint64) uint64 {
	return uint64(math.Round(d.Seconds() * float64(frequency)))
}

// Duration converts ticks of a clock of the given frequency to a duration.
func Duration(ticks, frequency uint64) time.Duration {
	return time.Duration(math.Round(float64(ticks) / float64(frequency) * 1e9))
}
