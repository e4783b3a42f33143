package agent

import (
	"time"

	"github.com/contrail/contrail/internal/governor"
	"github.com/contrail/contrail/internal/host"
	"github.com/contrail/contrail/records"
)

// startMonitor sets up the governor and the triggers. The caller holds mu.
func (s *session) startMonitor() {
	if s.config.Budget != 0 {
		s.governor = s.newGovernor()
	}
	list := currentObservers()
	s.watch(1, s.ring.FirstRegion(), s.config.Triggers, list)
	if s.governor != nil || len(s.config.Triggers)+len(list) > 0 {
		s.startLoop()
	}
}

func (s *session) startLoop() {
	if !s.monitoring {
		s.monitoring = true
		s.spawn(s.monitor)
	}
}

// reading is the counts from which a governor.Load is the difference.
type reading struct {
	at       time.Time
	cpu, own time.Duration
	totals
}

func (s *session) read() reading {
	return reading{time.Now(), host.ProcessCPU(), s.ownCPU.Load(), s.totals()}
}

// monitor runs the governor and watches for slow calls. It never touches the disk.
func (s *session) monitor() {
	timer := time.NewTimer(governor.Interval / 5)
	defer timer.Stop()
	last := reading{at: s.began, cpu: s.beganCPU}
	for {
		select {
		case <-s.done:
			return
		case <-timer.C:
			timer.Reset(s.turn(&last))
		}
	}
}

// turn deals with what has happened since the last reading, and returns when to come back.
func (s *session) turn(last *reading) (next time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if next = governor.Interval; s.stopped {
		return next
	}
	m := s.meter()
	defer m.stop()
	s.ring.Beat()
	s.ownCPU.Add(wakeCost)
	now := s.read()
	stored := (now.records - min(last.records, now.records)) * records.FunctionSize
	if s.scan(); !s.watcher.Idle() && stored != 0 {
		// Come back before a quarter of the ring has filled.
		g := s.ring.Geometry()
		fill := float64(now.at.Sub(last.at)) * float64(g.Buffers*g.BufferSize) / float64(stored)
		next = time.Duration(max(min(float64(next), fill/4), float64(time.Millisecond)))
	}
	if s.governor != nil {
		wait, changed := s.govern(governor.Load{
			Elapsed: now.at.Sub(last.at), CPU: now.cpu - last.cpu, Own: now.own - last.own,
			Calls: (now.all() - min(last.all(), now.all())) / 2,
		}, m.courtesy(patchTurn))
		if next = min(next, wait); changed {
			now.at, now.cpu, now.totals = time.Now(), host.ProcessCPU(), s.totals() // calls made before the change say nothing of it
		}
	}
	*last = now
	return next
}

// failOnce reports an error of the monitor, which would otherwise repeat it at every turn.
func (s *session) failOnce(err error) {
	if err == nil {
		return
	}
	if s.monitorFailed {
		failures.Inc()
	} else {
		fail("%v", err)
	}
	s.monitorFailed = true
}
