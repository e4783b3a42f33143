package governor

import (
	"cmp"
	"slices"
	"time"
)

// function is what the governor has learnt of one function.
type function struct {
	id      uint32
	muted   bool
	tried   bool    // it is on trial
	density float64 // calls for each second of the service's own CPU, when last seen
	calls   float64 // ever sampled
	seconds float64 // the Stat.Time of those calls
	told    float64 // their Stat.Told, in seconds
	slow    bool    // it has been far slower than usual
	main    bool    // it is in the main module
}

func (g *Governor) function(id uint32) *function {
	if g.functions[id] == nil {
		g.functions[id] = &function{id: id, main: g.Main(id)}
	}
	return g.functions[id]
}

func (g *Governor) muted() (list []*function) {
	for _, f := range g.functions {
		if f.muted {
			list = append(list, f)
		}
	}
	return list
}

// learn takes in a sample of a load's calls. It returns the sampled functions that
// may be muted, and the density of those that may not. During a trial it keeps the
// densities that it has of other functions, which come from a longer look.
func (g *Governor) learn(load Load, stats []Stat) (seen []*function, fixed float64) {
	var sampled uint64
	for _, s := range stats {
		sampled += s.Calls
	}
	for _, s := range stats {
		// The sample is the load's last part. Its shares overstate the calls that the
		// brake has left, and its rates those of a burst at the end.
		density := min(float64(load.Calls)*float64(s.Calls)/float64(sampled), s.Rate*load.Elapsed.Seconds()) / g.work(load)
		if s.Fixed {
			fixed += density
			continue
		}
		f := g.function(s.ID)
		if g.trial == nil || f.density == 0 {
			f.density = density
		}
		f.calls, f.seconds, f.told = f.calls+float64(s.Calls), f.seconds+s.Time.Seconds(), f.told+s.Told.Seconds()
		f.slow = f.slow || s.Longest >= time.Millisecond && s.Longest.Seconds() > 20*f.seconds/f.calls
		seen = append(seen, f)
	}
	return seen, fixed
}

// shed mutes those of the seen functions that do not fit under a load. It counts
// all of the load's CPU as work, since a saturated service fills the time that is freed.
func (g *Governor) shed(load Load, seen []*function, fixed float64) Decision {
	perDensity := load.CPU.Seconds() * g.CallCost.Seconds()
	_, rest := choose(seen, perDensity, max(target*g.room(load)-fixed*perDensity, reserve*g.room(load)))
	if g.current = 0; len(rest) == 0 {
		return Decision{Next: Interval}
	}
	g.untilTrial = max(g.untilTrial, time.Second)
	return Decision{Mute: g.set(rest, true), Next: afterShed}
}

// choose goes from the most telling function to the least, and takes each one
// whose cost, which is perDensity times its density, still fits in room.
func choose(list []*function, perDensity, room float64) (taken, rest []*function) {
	slices.SortFunc(list, func(a, b *function) int { return cmp.Or(cmp.Compare(b.worth(), a.worth()), cmp.Compare(a.id, b.id)) })
	for _, f := range list {
		if cost := f.density * perDensity; cost <= room {
			taken, room = append(taken, f), room-cost
		} else {
			rest = append(rest, f)
		}
	}
	return taken, rest
}

// worth rises with the time that a call explains and falls with how often it is paid for.
func (f *function) worth() float64 {
	worth := (f.told/f.calls + 10e-9) / f.density
	if f.slow {
		worth *= 30
	}
	if f.main {
		worth *= 1e5
	}
	if f.tried {
		worth /= 4 // two that are nearly equal would take turns, and both have partial counts
	}
	return worth
}

// set marks functions as muted or not, and returns their ids in rising order.
func (g *Governor) set(list []*function, muted bool) []uint32 {
	ids := make([]uint32, len(list))
	for i, f := range list {
		ids[i], f.muted = f.id, muted
	}
	slices.Sort(ids)
	g.current = 0
	return ids
}
