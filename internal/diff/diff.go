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

// A Change is how one function differs. Times are in nanoseconds.
type Change struct {
	trace.Function
	Before, After Figures
	// Added is the time that the change added to the later trace, or saved if it is negative.
	Added float64
	// Clear is set if the calls are too many and too steady for this to be chance.
	Clear bool
	// Causes divides Added, largest first.
	Causes []Cause
	// Under names the caller that accounts for most of a change in self time, if one of several does.
	Under string
}

// Figures describes a function's complete calls in one trace.
type Figures struct {
	Calls             uint64
	Median, P99, Mean float64
}

// A Cause is a change in what one call of a function does on average.
type Cause struct {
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
	Before, After *Side
	// Changes holds the functions that changed, by the time added, most first.
	Changes []Change
	// Muted holds the muted functions whose median rose. Their time counts in their callers' changes.
	Muted []Change
	// New and Gone hold the functions that only one trace has calls of, by total
	// time. Those that only other such functions called are left out.
	New, Gone []Lone
	// Shared counts the functions that both have calls of.
	Shared int
}

// Lone is a function that only one trace has calls of.
type Lone struct {
	trace.Function
	Calls uint64
	Total float64
}

// Compare matches the functions of two traces by name.
func Compare(before, after *Side) *Report {
	r := &Report{Before: before, After: after, New: after.without(before), Gone: before.without(after)}
	under := r.mainCallers()
	for name, b := range after.functions {
		a := before.functions[name]
		if a == nil {
			continue
		}
		if r.Shared++; b.muted {
			if c, slower := judgeMuted(a, b); slower {
				r.Muted = append(r.Muted, c)
			}
		} else if c, changed := judge(a, b); changed {
			if u := under[name]; u.of > 1 && u.added/c.Added > 0.5 {
				c.Under = u.name
			}
			r.Changes = append(r.Changes, c)
		}
	}
	mostFirst := func(a, b Change) int { return cmp.Or(cmp.Compare(b.Added, a.Added), cmp.Compare(a.Name, b.Name)) }
	slices.SortFunc(r.Changes, mostFirst)
	slices.SortFunc(r.Muted, mostFirst)
	return r
}

func (f *function) figures() Figures {
	return Figures{Calls: uint64(f.calls), Median: f.median, P99: f.p99, Mean: f.sum / f.calls}
}

type caller struct {
	name  string
	added float64
	of    int // how many callers there are
}

// mainCallers returns, for each function, the caller under which its self time changed the most.
func (r *Report) mainCallers() map[string]caller {
	callers := make(map[string]caller)
	for _, name := range slices.Sorted(maps.Keys(r.After.functions)) {
		for callee, after := range r.After.functions[name].callees {
			var usual float64
			if f := r.Before.functions[callee]; f != nil && f.outer > 0 {
				usual = f.self.values / f.outer
			}
			if f := r.Before.functions[name]; f != nil && f.callees[callee] != nil && f.callees[callee].calls.values > 0 {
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

// without lists the functions that other has no complete call of, unless they were muted.
func (s *Side) without(other *Side) []Lone {
	inside := make(map[string]float64) // the calls that such functions made
	for name, f := range s.functions {
		if other.functions[name] == nil {
			for callee, e := range f.callees {
				inside[callee] += e.calls.values
			}
		}
	}
	var list []Lone
	for name, f := range s.functions {
		if other.functions[name] == nil && f.outer > inside[name] {
			list = append(list, Lone{f.Function, uint64(f.calls), f.total})
		}
	}
	slices.SortFunc(list, func(a, b Lone) int { return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name)) })
	return list
}
