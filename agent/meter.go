package agent

import (
	"runtime"
	"time"

	"go.uber.org/atomic"

	"github.com/contrail/contrail/internal/host"
)

// A meter charges the CPU time of one goroutine's work to the budget. The kernel
// counts by thread, so the goroutine keeps its thread while the meter runs. A nil
// meter charges nothing.
type meter struct {
	total *atomic.Duration
	cpu   time.Duration // the thread's, when the meter started
}

var unmetered *meter

// meter returns a running meter, which the caller stops.
func (s *session) meter() *meter {
	m := &meter{total: &s.ownCPU}
	m.start()
	return m
}

func (m *meter) start() {
	if m != nil {
		runtime.LockOSThread()
		m.cpu = host.ThreadCPU()
	}
}

func (m *meter) stop() {
	if m != nil {
		m.total.Add(host.ThreadCPU() - m.cpu)
		runtime.UnlockOSThread()
	}
}

// How long the agent works before it gives way. A change of patches goes on for
// longer, since the calls made during it are not timed.
const (
	snapshotTurn = 200 * time.Microsecond
	patchTurn    = 700 * time.Microsecond
)

// courtesy returns a function that lets other goroutines and threads run after each
// turn, so that a request does not wait behind the agent. Goroutines that compute for
// their whole time slice would make that take seconds, so it stops giving way once
// it has waited long enough.
func (m *meter) courtesy(turn time.Duration) func() {
	last, waited := time.Now(), time.Duration(0)
	return func() {
		now := time.Now()
		if now.Sub(last) < turn || waited > 300*time.Millisecond {
			return
		}
		// A goroutine that yields with its thread locked hands its P to another thread
		// and back. The kernel may leave any thread that it wakes behind this one for a tick.
		m.stop()
		runtime.Gosched()
		host.Yield()
		m.start()
		last = time.Now()
		if took := last.Sub(now); took > 3*time.Millisecond {
			waited += 4 * took
		} else {
			waited += took / 2
		}
	}
}
