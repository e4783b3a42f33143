package agent

import (
	"runtime"
	"time"

	"go.uber.org/atomic"

	"github.com/contrail/contrail/internal/host"
)

// A meter charges the CPU time of one goroutine's work to the budget. The kernel
// counts by thread, so the goroutine keeps its thread while the meter runs.
type meter struct {
	total *atomic.Duration
	cpu   time.Duration // the thread's, when the meter started

	gaveWay time.Time
	waited  time.Duration
}

// meter returns a running meter, which the caller stops.
func (s *session) meter() *meter {
	m := &meter{total: &s.ownCPU, gaveWay: time.Now()}
	m.start()
	return m
}

func (m *meter) start() {
	runtime.LockOSThread()
	m.cpu = host.ThreadCPU()
}

func (m *meter) stop() {
	m.total.Add(host.ThreadCPU() - m.cpu)
	runtime.UnlockOSThread()
}

// giveWay lets other goroutines run, at most every 200 µs, so that a request does
// not wait behind a snapshot. Goroutines that compute for their whole time slice would
// make that take seconds, so it stops giving way once it has waited long enough.
func (m *meter) giveWay() {
	now := time.Now()
	if now.Sub(m.gaveWay) < 200*time.Microsecond || m.waited > 300*time.Millisecond {
		return
	}
	// A goroutine that yields with its thread locked hands its P to another thread and
	// back, and the kernel may leave either waiting behind a request for a whole tick.
	m.stop()
	runtime.Gosched()
	m.start()
	m.gaveWay = time.Now()
	if took := m.gaveWay.Sub(now); took > 3*time.Millisecond {
		m.waited += 4 * took
	} else {
		m.waited += took / 2
	}
}
