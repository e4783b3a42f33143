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
