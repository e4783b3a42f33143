package agent

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/contrail/contrail/flush"
	"github.com/contrail/contrail/internal/governor"
	"github.com/contrail/contrail/internal/host"
	"github.com/contrail/contrail/internal/pattern"
	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/internal/settings"
	"github.com/contrail/contrail/internal/trigger"
	"github.com/contrail/contrail/logwriter"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/tsc"
)

const coldCall = 35 * time.Nanosecond

// wakeCost is about what the kernel and the scheduler spend on waking a goroutine of an idle process.
const wakeCost = 50 * time.Microsecond

// callCost estimates what tracing one call adds to real code. In a tight loop
// that is two reads of the clock. When the governor has thinned calls out, each
// also misses the caches and the branch predictor; see docs/performance.md.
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

// observers holds what bridge.Observe was given.
var observers struct {
	sync.Mutex
	list []observer
}

type observer struct {
	patterns []string
	observe  func(name string) func(time.Duration)
}

// observe is bridge.Observe.
func observe(patterns []string, byName func(string) func(time.Duration)) {
	life.Lock()
	defer life.Unlock()
	o := observer{slices.Clone(patterns), byName}
	observers.Lock()
	observers.list = append(observers.list, o)
	observers.Unlock()
	_ = withSession(func(s *session) error { // if none is active, the next one picks it up
		s.watch(1, uint32(patcher.Len()+s.watchedRegions), nil, []observer{o})
		s.startLoop()
		return nil
	})
}

// watch applies triggers and observers to the functions and regions with ids in a range.
func (s *session) watch(from, to uint32, triggers []settings.Trigger, list []observer) {
	if len(triggers)+len(list) == 0 {
		return
	}
	var muted []uint32
	for id := from; id < to; id++ {
		name := s.nameOf(id)
		for _, t := range triggers {
			if pattern.MatchFunction([]string{t.Pattern}, name) {
				s.watcher.Limit(id, t.Limit)
			}
		}
		for _, o := range list {
			if pattern.MatchFunction(o.patterns, name) {
				if observe := o.observe(name); observe != nil {
					s.watcher.Observe(id, observe)
				}
			}
		}
		if s.watcher.Watches(id) {
			if s.spared[id] = 1; s.ring.States()[id] == ring.Muted {
				muted = append(muted, id)
			}
		}
	}
	if _, err := s.request(muted, ring.Patched); err != nil {
		fail("%v", err)
	}
}

func (s *session) nameOf(id uint32) string {
	if id < s.ring.FirstRegion() {
		return patcher.Func(id).Name()
	}
	return s.ring.Name(id).Name
}

func currentObservers() []observer {
	observers.Lock()
	defer observers.Unlock()
	return observers.list
}

// startMonitor sets up the governor and the triggers. The caller holds mu.
func (s *session) startMonitor() {
	if s.config.Budget != 0 {
		c := governor.Config{Budget: s.config.Budget, CallCost: s.callCost, Main: s.inMainModule}
		// The ring must still hold a slow call's start when its snapshot is taken.
		var reach time.Duration
		for _, t := range s.config.Triggers {
			reach = max(reach, t.Limit+2*trigger.Patience)
		}
		if g := s.ring.Geometry(); reach != 0 {
			c.MaxRate = float64(g.Buffers*g.BufferSize) / (2 * records.FunctionSize) / reach.Seconds()
		}
		s.governor = governor.New(c)
	}
	list := currentObservers()
	s.watch(1, s.ring.FirstRegion(), s.config.Triggers, list)
	if s.governor != nil || len(s.config.Triggers)+len(list) > 0 {
		s.startLoop()
	}
}

func (s *session) inMainModule(id uint32) bool {
	name := patcher.Func(id).Symbol()
	rest, inside := strings.CutPrefix(name, s.info.Module)
	return strings.HasPrefix(name, "main.") || inside && s.info.Module != "" && strings.IndexAny(rest, "./") == 0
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
	g := s.ring.Geometry()
	for {
		select {
		case <-s.done:
			return
		case <-timer.C:
		}
		next := governor.Interval
		s.mu.Lock()
		s.spend(func() {
			if s.stopped {
				return
			}
			s.ring.Beat()
			s.ownCPU.Add(wakeCost)
			now := s.read()
			stored := (now.records - min(last.records, now.records)) * records.FunctionSize
			if s.scan(); !s.watcher.Idle() && stored != 0 {
				// Come back before a quarter of the ring has filled.
				fill := float64(now.at.Sub(last.at)) * float64(g.Buffers*g.BufferSize) / float64(stored)
				next = time.Duration(max(min(float64(next), fill/4), float64(time.Millisecond)))
			}
			if s.governor != nil {
				wait, changed := s.govern(governor.Load{
					Elapsed: now.at.Sub(last.at), CPU: now.cpu - last.cpu, Own: now.own - last.own,
					Calls: (now.all() - min(last.all(), now.all())) / 2,
				})
				if next = min(next, wait); changed {
					now.at, now.cpu, now.totals = time.Now(), host.ProcessCPU(), s.totals() // calls made before the change say nothing of it
				}
			}
			last = now
		})
		s.mu.Unlock()
		timer.Reset(next)
	}
}

// govern takes one turn of the governor, and reports whether any patch changed.
func (s *session) govern(load governor.Load) (next time.Duration, changed bool) {
	sample := func(span time.Duration) []governor.Stat {
		var erased []uint64
		if s.config.Threshold != 0 {
			erased = make([]uint64, s.ring.IDs())
			s.writer.TakeErased(erased)
		}
		stats, err := s.governor.Sample(s.ring, span, erased)
		s.failOnce(err)
		for i := range stats {
			stats[i].Fixed = stats[i].Fixed || s.watcher.Watches(stats[i].ID)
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
		s.failOnce(s.change(d.Mute, ring.Muted))
		s.failOnce(s.change(d.Unmute, ring.Patched))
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
	s.spared = make([]byte, s.ring.IDs())
	if s.config.Budget == 0 {
		return logwriter.Brake{}
	}
	g := s.ring.Geometry()
	allowed := s.config.Budget / s.callCost.Seconds() * 2 * records.FunctionSize
	return logwriter.Brake{
		Buffers: uint64(max(g.Buffers/4, int(allowed)/g.BufferSize, 1)), Interval: s.ring.Frequency() / (2 * governor.HotRate),
		States: raw.Address(raw.BytesOf(s.ring.States())), Patched: byte(ring.Patched), Muted: byte(ring.Muted), Spared: s.spared,
	}
}

// scan asks for a snapshot if a call has passed its limit.
func (s *session) scan() {
	named := regions.count()
	s.watch(s.ring.FirstRegion()+uint32(s.watchedRegions), s.ring.FirstRegion()+uint32(named), s.config.Triggers, currentObservers())
	if s.watchedRegions = named; s.watcher.Idle() {
		return
	}
	slow, err := s.watcher.Scan(false)
	if s.failOnce(err); slow.Function == "" {
		return
	}
	// A request that is still waiting has not been captured, so it will hold this call too.
	if len(s.requests) == 0 && s.admit(records.CauseTrigger) == nil {
		s.requests <- flush.Request{Cause: records.CauseTrigger, Trigger: slow}
	}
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
