package tsc

import (
	"golang.org/x/sys/unix"

	"github.com/contrail/contrail/internal/goruntime"
)

// rawNanos reads the clock that NTP does not slew. While a time daemon corrects
// an offset, the ordinary monotonic clock runs up to 10% fast or slow.
func rawNanos() int64 {
	var t unix.Timespec
	if unix.ClockGettime(unix.CLOCK_MONOTONIC_RAW, &t) != nil {
		return goruntime.Nanotime()
	}
	return t.Nano()
}
