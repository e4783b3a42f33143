package agent

import (
	"slices"
	"time"

	"github.com/contrail/contrail/bufferqueue"
	"github.com/contrail/contrail/internal/host"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/tsc"
)

// Status describes the recorder at one moment. While nothing is recording, only
// the last three counts are set.
type Status struct {
	Recording        bool
	Settings         string // as they were given at the start, without the token
	Dir              string
	Include, Exclude []string // the filters now

	Functions int // outside the deny list
	Patched   int // traced now
	Muted     int // unpatched by the governor

	// Function records since the start. A call makes two.
	Records     uint64 // all of them, with the next three
	Overwritten uint64 // no longer in the ring; always 0 in a stream
	Dropped     uint64 // never stored, for want of a free buffer
	Erased      uint64 // of calls under the threshold

	BufferSize   int
	Buffers      int
	BuffersInUse int           // those that hold history, or in a stream history not yet on disk
	Window       time.Duration // how far back a snapshot would reach

	// Overhead is the estimated share of the process's CPU, counted as at least one
	// core, that tracing takes: in the last second, or with no budget since the start.
	Overhead float64

	// Since the process began.
	Flushes    uint64 // traces written
	Errors     uint64
	Suppressed uint64 // snapshots refused by the rate limits
}

// ReadStatus returns the recorder's status.
func ReadStatus() Status {
	st := Status{Flushes: flushes.Load(), Errors: failures.Load(), Suppressed: suppressed.Load()}
	_ = withSession(func(s *session) error { // its only error is that nothing is recording
		st.Recording, st.Settings, st.Dir = true, s.info.Settings, s.dir
		st.Include, st.Exclude, st.Functions = slices.Clone(s.include), slices.Clone(s.exclude), patcher.Len()-1
		for _, state := range s.ring.States() {
			switch state {
			case ring.Patched:
				st.Patched++
			case ring.Muted:
				st.Muted++
			}
		}
		t, g := s.totals(), s.ring.Geometry()
		st.Records, st.Dropped, st.Erased = t.all(), t.dropped, t.erased
		if !s.config.Stream {
			st.Overwritten = t.overwritten
		}
		st.BufferSize, st.Buffers, st.BuffersInUse = g.BufferSize, g.Buffers, t.inUse
		now := s.ring.Clock().Now()
		st.Window = tsc.Duration(now-min(now, max(t.wholeFrom, s.ring.Origin())), s.ring.Frequency())
		if s.governor != nil {
			st.Overhead = s.governor.Overhead()
		} else {
			// Dense calls find their stubs in the caches.
			cost := time.Duration(t.all()/2)*(s.callCost-coldCall) + s.ownCPU.Load()
			st.Overhead = min(cost.Seconds()/max(host.ProcessCPU()-s.beganCPU, time.Since(s.began)).Seconds(), 1)
		}
		return nil
	})
	return st
}

// totals counts function records, as nearly as can be done while they are written.
type totals struct {
	records, erased, dropped, overwritten uint64

	inUse     int
	wholeFrom uint64
}

func (t totals) all() uint64 { return t.records + t.erased + t.dropped }

func (s *session) totals() (t totals) {
	s.counting.Lock()
	defer s.counting.Unlock()
	s.accounts, s.listed = s.ring.Accounts(s.accounts[:0]), s.ring.List(s.listed[:0])
	type span struct{ oldest, newest *bufferqueue.Listing }
	spans := make([]span, len(s.accounts))
	for i := range s.listed {
		l := &s.listed[i]
		if l.CPU >= len(spans) {
			continue
		}
		sp := &spans[l.CPU]
		if sp.oldest == nil || l.Number < sp.oldest.Number {
			sp.oldest = l
		}
		if sp.newest == nil || l.Number > sp.newest.Number {
			sp.newest = l
		}
		if l.Before.Bytes+uint64(l.Size) > s.accounts[l.CPU].Drained {
			t.inUse++
		}
	}
	for cpu, a := range s.accounts {
		records, erased, gone := a.Released.Records, a.Released.Erased, a.Released
		if sp := spans[cpu]; sp.newest != nil {
			records, erased = max(records, sp.newest.Before.Records+sp.newest.Records), max(erased, sp.newest.Before.Erased+sp.newest.Erased)
			gone = sp.oldest.Before
		}
		t.records, t.erased, t.dropped = t.records+records, t.erased+2*erased, t.dropped+a.Dropped
		t.overwritten, t.wholeFrom = t.overwritten+gone.Records, max(t.wholeFrom, gone.End)
	}
	return t
}
