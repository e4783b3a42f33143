package agent

import (
	"slices"
	"time"

	"github.com/contrail/contrail/internal/governor"
	"github.com/contrail/contrail/internal/origin"
	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/internal/trigger"
	"github.com/contrail/contrail/logwriter"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/tsc"
)

// coldCall is what a traced call costs in cache misses and mispredictions, when calls are rare.
const coldCall = 35 * time.Nanosecond

// wakeCost is about what the kernel and the scheduler spend on waking a goroutine of an idle process.
const wakeCost = 50 * time.Microsecond

// callCost estimates what tracing one call adds to real code. In a tight loop
// that is two reads of the clock; docs/performance.md has the evidence for the rest.
func callCost(clock tsc.Clock, frequency uint64) time.Duration {
	const reads = 32
	best := ^uint64(0)
	for range 8 {
		start := clock.Now()
		for range reads - 1 {
			clock.Now()
		}
		best = min(best, clock.Now()-start)
	}
	return tsc.Duration(2*best/reads, frequency) + coldCall
}

func (s *session) newGovernor() *governor.Governor {
	c := governor.Config{Budget: s.config.Budget, CallCost: s.callCost, Main: func(id uint32) bool {
		return origin.IsOwn(&s.info, patcher.Func(id).Name())
	}}
	// The ring should still hold a slow call's start when its snapshot is taken.
	var reach time.Duration
	for _, t := range s.config.Triggers {
		reach = max(reach, t.Limit+2*trigger.Patience)
	}
	if g := s.ring.Geometry(); reach != 0 {
		c.MaxRate = float64(g.Buffers*g.BufferSize) / (2 * records.FunctionSize) / reach.Seconds()
	}
	return governor.New(c)
}

// govern takes one turn of the governor, and reports whether any patch changed.
func (s *session) govern(load governor.Load, pause func()) (next time.Duration, changed bool) {
	sample := func(span time.Duration) []governor.Stat {
		var erased []uint64
		if s.config.Threshold != 0 {
			erased = make([]uint64, s.ring.IDs())
			s.writer.TakeErased(erased)
		}
		stats, err := s.governor.Sample(s.ring, span, erased)
		s.failOnce(err)
		for i := range stats {
			stats[i].Fixed = stats[i].Fixed || s.watcher.Watched()[stats[i].ID]
		}
		return slices.DeleteFunc(stats, func(st governor.Stat) bool { return !st.Fixed && !patcher.Patched(st.ID) })
	}
	var d governor.Decision
	braking := s.writer.Braking()
	if braking {
		d = s.governor.Braked(load, s.braked(), sample)
	} else {
		d = s.governor.Step(load, sample)
	}
	defer func() { s.writer.ReleaseBrake(braking && len(s.braked()) == 0) }()
	if changed = len(d.Mute)+len(d.Unmute) > 0; changed {
		s.failOnce(s.change(d.Mute, ring.Muted, pause))
		s.failOnce(s.change(d.Unmute, ring.Patched, pause))
		if s.config.Threshold != 0 {
			s.writer.TakeErased(make([]uint64, s.ring.IDs()))
		}
	}
	return d.Next, changed
}

// braked returns the functions that the brake has muted, and that are still patched.
func (s *session) braked() (ids []uint32) {
	for id, state := range s.ring.States()[:patcher.Len()] {
		if state == ring.Muted && patcher.Patched(uint32(id)) {
			ids = append(ids, uint32(id))
		}
	}
	return ids
}

// brake returns a brake that comes on when a burst has taken a quarter of the ring,
// and more than the budget allows in a second.
func (s *session) brake() logwriter.Brake {
	if s.config.Budget == 0 {
		return logwriter.Brake{}
	}
	g := s.ring.Geometry()
	allowed := s.config.Budget / s.callCost.Seconds() * 2 * records.FunctionSize
	return logwriter.Brake{
		Buffers: uint64(max(g.Buffers/4, int(allowed)/g.BufferSize, 1)), Interval: s.ring.Frequency() / (2 * governor.HotRate),
		States: raw.Address(raw.BytesOf(s.ring.States())), Patched: byte(ring.Patched), Muted: byte(ring.Muted), Spared: s.watcher.Watched(),
	}
}
