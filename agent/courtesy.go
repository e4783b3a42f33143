package agent

import (
	"runtime"
	"time"

	"github.com/contrail/contrail/internal/host"
)

// How long the agent works before it gives way. A change of patches goes on for
// longer, since the calls made during it are not timed.
const (
	snapshotTurn = 200 * time.Microsecond
	patchTurn    = 700 * time.Microsecond
)

// courtesy returns a function that lets other goroutines and threads run after each
// turn, so that a request does not wait behind the agent. A turn lasts at least a
// quarter of the wait before it: that keeps a fifth of a CPU for the work, and adds
// little where requests wait so long anyway.
func (m *meter) courtesy(turn time.Duration) func() {
	due := time.Now().Add(turn)
	return func() {
		start := time.Now()
		if start.Before(due) {
			return
		}
		// A goroutine that yields with its thread locked hands its P to another thread
		// and back. The kernel may leave any thread that it wakes behind this one for a tick.
		m.stop()
		giveWay(4 * turn)
		host.Yield()
		m.start()
		end := time.Now()
		due = end.Add(max(turn, end.Sub(start)/4))
	}
}

// giveWay waits until the goroutines that are ready have run, or the limit has passed
// and the running one stops. Gosched alone would wait a time slice of 10 ms for each
// one that computes, whereas a timer puts its goroutine at the head of the queue.
func giveWay(limit time.Duration) {
	through := make(chan struct{})
	go func() {
		runtime.Gosched()
		close(through)
	}()
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-through:
	case <-timer.C:
	}
}
