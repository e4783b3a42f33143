package tsc

import (
	"math"
	"testing"
	"time"
)

// The calibration takes about a millisecond; the rate to compare with, 200 times that.
func TestFrequencyIsRight(t *testing.T) {
	best, _ := Best()
	for _, c := range []Clock{best, Monotonic} {
		got := c.Calibrate().Frequency()
		other := rawNanos
		if c == Monotonic {
			start := time.Now()
			other = func() int64 { return int64(time.Since(start)) }
		}
		first := c.against(other)
		time.Sleep(200 * time.Millisecond)
		last := c.against(other)
		want := float64(last.Tick-first.Tick) / float64(last.Nanos-first.Nanos) * 1e9
		if math.Abs(float64(got)/want-1) > 0.0005 {
			t.Errorf("%v: %d ticks a second, want %.0f", c, got, want)
		}
	}
}

func TestWallBracketsTheWallClock(t *testing.T) {
	c, _ := Best()
	before, tick := time.Now().UnixNano(), c.Now()
	r := c.Wall()
	if r.Nanos < before || r.Nanos > time.Now().UnixNano() || r.Tick < tick || r.Tick > c.Now() {
		t.Errorf("%+v, after %d at tick %d", r, before, tick)
	}
}

func TestConversions(t *testing.T) {
	const frequency = 2_600_000_000
	if ticks := Ticks(time.Hour, frequency); ticks != 3600*frequency || Duration(ticks, frequency) != time.Hour {
		t.Errorf("an hour is %d ticks", ticks)
	}
	if d := Duration(26, frequency); d != 10*time.Nanosecond {
		t.Errorf("26 ticks are %v", d)
	}
}
