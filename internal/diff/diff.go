// Package diff ranks what got slower from one trace to another.
//
// Two traces seldom cover the same time or load, so their totals say little, and
// a slow function makes all its callers slow too. So each function answers only
// for what it does itself in one call: its self time, and how often it calls each
// other function. That change, times its calls in the later trace, is the time
// that it added.
package diff

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/contrail/contrail/trace"
)

// A change is how one function differs. Times are in nanoseconds.
type change struct {
	trace.Function
	Before, After figures
	// Added is the time that the change added to the later trace, or saved if it is negative.
	Added float64
	// Clear is set if the calls are too many and too steady for this to be chance.
	Clear bool
	// Causes divides Added, largest first.
	Causes []cause
	// Under names the caller that accounts for most of a change in self time, if one of several does.
	Under string
}

// figures describes a function's complete calls in one trace.
type figures struct {
	Calls             uint64
	Median, P99, Mean float64
}

// A cause is a change in what one call of a function does on average.
type cause struct {
	// Callee is empty if Before and After are self time. Otherwise they are calls of Callee.
	Callee        string
	Before, After float64
	Added         float64
	// Typical is set if the self times are geometric means, because a few long calls swamp the plain ones.
	Typical bool
	// WithMuted is set if the self times include those of muted callees.
	WithMuted bool
}

// A Report sets two traces side by side.
type Report struct {
	before, after *Side
	// changes holds the functions that changed, by the time added, most first.
	changes []change
	// muted holds the muted functions whose median rose. Their time counts in their callers' changes.
	muted []change
	// fresh and gone hold the functions that only one trace has calls of, by total
	// time. Those that only other such functions called are left out.
	fresh, gone []lone
	// shared counts the functions that both have calls of.
	shared int
}

// A lone function is one that only one trace has calls of.
type lone struct {
	trace.Function
	Calls uint64
	Total float64
}

// Compare matches the functions of two traces by name.
func Compare(before, after *Side) *Report {
	r := &Report{before: before, after: after, fresh: after.without(before), gone: before.without(after)}
	under := r.mainCallers()
	for name, b := range after.functions {
		a := before.functions[name]
		if a == nil {
			continue
		}
		if r.shared++; b.muted {
			if c, slower := judgeMuted(a, b); slower {
				r.muted = append(r.muted, c)
			}
		} else if c, changed := judge(a, b); changed {
			if u := under[name]; u.of > 1 && u.added/c.Added > 0.5 {
				c.Under = u.name
			}
			r.changes = append(r.changes, c)
		}
	}
	mostFirst := func(a, b change) int { return cmp.Or(cmp.Compare(b.Added, a.Added), cmp.Compare(a.Name, b.Name)) }
	slices.SortFunc(r.changes, mostFirst)
	slices.SortFunc(r.muted, mostFirst)
	return r
}

func (f *function) figures() figures {
	return figures{Calls: uint64(f.calls), Median: f.median, P99: f.p99, Mean: f.sum / f.calls}
}

type caller struct {
	name  string
	added float64
	of    int // how many callers there are
}

// mainCallers returns, for each function, the caller under which its self time changed the most.
func (r *Report) mainCallers() map[string]caller {
	callers := make(map[string]caller)
	for _, name := range slices.Sorted(maps.Keys(r.after.functions)) {
		for callee, after := range r.after.functions[name].callees {
			var usual float64
			if f := r.before.functions[callee]; f != nil && f.outer > 0 {
				usual = f.self.values / f.outer
			}
			if f := r.before.functions[name]; f != nil && f.callees[callee] != nil && f.callees[callee].calls.values > 0 {
				usual = f.callees[callee].self / f.callees[callee].calls.values
			}
			main := callers[callee]
			if added := after.self - usual*after.calls.values; math.Abs(added) > math.Abs(main.added) {
				main.name, main.added = name, added
			}
			main.of++
			callers[callee] = main
		}
	}
	return callers
}

// without lists the functions that other has no complete call of. A muted one
// has no outer calls, and so is left out.
func (s *Side) without(other *Side) []lone {
	inside := make(map[string]float64) // the calls that such functions made
	for name, f := range s.functions {
		if other.functions[name] == nil {
			for callee, e := range f.callees {
				inside[callee] += e.calls.values
			}
		}
	}
	var list []lone
	for name, f := range s.functions {
		if other.functions[name] == nil && f.outer > inside[name] {
			list = append(list, lone{f.Function, uint64(f.calls), f.total})
		}
	}
	slices.SortFunc(list, func(a, b lone) int { return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name)) })
	return list
}
