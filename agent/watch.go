package agent

import (
	"slices"
	"sync"
	"time"

	"github.com/contrail/contrail/flush"
	"github.com/contrail/contrail/internal/pattern"
	"github.com/contrail/contrail/internal/ring"
	"github.com/contrail/contrail/internal/settings"
	"github.com/contrail/contrail/records"
)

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
		if s.watcher.Watched()[id] && s.ring.States()[id] == ring.Muted {
			muted = append(muted, id)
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
