package agent

import (
	"time"

	"github.com/contrail/contrail/bufferqueue"
	"github.com/contrail/contrail/flush"
	"github.com/contrail/contrail/internal/history"
	"github.com/contrail/contrail/records"
)

const (
	// drainPoll is a small part of the 70 ms in which a tight loop fills the default ring.
	drainPoll = 4 * time.Millisecond
	// calmPoll is for when nothing is being written, or the budget bounds what is.
	calmPoll = 25 * time.Millisecond
	// partAge is the longest that records wait for a file.
	partAge = 10 * time.Second
)

// drain writes the stream's parts: one whenever an eighth of the ring has filled,
// which leaves the rest to the writers meanwhile. A probe cannot wake a goroutine,
// so it polls.
func (s *session) drain() {
	g := s.ring.Geometry()
	full := uint64(min(g.Buffers*g.BufferSize/8, s.saver.Fit()))
	timer, last := time.NewTimer(0), time.Now()
	defer timer.Stop()
	var accounts []bufferqueue.Account
	var seen, before uint64
	for {
		select {
		case <-s.done:
			return
		case <-timer.C:
		}
		var waiting uint64
		accounts = s.ring.Accounts(accounts[:0])
		for _, a := range accounts {
			waiting += a.Released.Bytes - min(a.Drained, a.Released.Bytes)
		}
		due := waiting >= full
		if !due && time.Since(last) >= partAge {
			now := s.totals().records
			due, seen, last = now != seen, now, time.Now()
		}
		wait := drainPoll
		if s.ownCPU.Add(wakeCost); waiting == before || s.config.Budget != 0 {
			wait = calmPoll
		}
		before = waiting
		if due {
			// Less than expected means that the rest is too young for the threshold to be final.
			if wait, last = 0, time.Now(); s.writePart() < full/2 {
				wait = max(drainPoll, s.config.Threshold)
			}
		}
		timer.Reset(wait)
	}
}

// writePart writes a part, frees the buffers in it, and returns how many bytes that was.
func (s *session) writePart() (freed uint64) {
	for _, p := range s.streamer.Positions() {
		freed -= p.Bytes
	}
	s.saveInBackground(s.streamer, flush.Request{Request: history.Request{More: true}, Cause: records.CauseStream})
	for cpu, p := range s.streamer.Positions() {
		s.queue.Drained(cpu, p.Bytes)
		freed += p.Bytes
	}
	return freed
}
