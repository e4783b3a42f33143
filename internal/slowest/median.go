package slowest

import (
	"cmp"
	"math"
	"slices"

	"github.com/contrail/contrail/trace"
)

// bounds encloses the lengths of one goroutine's calls. The zero value is empty.
type bounds struct{ least, above uint64 }

func (b *bounds) holds(ticks uint64) bool { return b.least <= ticks && ticks < b.above }

// add writes only if it must, since the neighbours in memory may be another core's.
func (b *bounds) add(ticks uint64) {
	if b.above == 0 {
		*b = bounds{ticks, ticks + 1}
	} else if !b.holds(ticks) {
		*b = bounds{min(b.least, ticks), max(b.above, ticks+1)}
	}
}

// findMedians gives each call its function's first call of the median length, and returns those.
func (r *Result) findMedians(lengths []bounds) []*call {
	var medians []*call
	for _, c := range r.Calls {
		if i := slices.IndexFunc(medians, func(m *call) bool { return m.Stats == c.Stats }); i >= 0 {
			c.Median = medians[i]
		} else if c.Stats.Count > 0 {
			c.Median = &call{Stats: c.Stats}
			medians = append(medians, c.Median)
		}
	}
	sought := slices.Clone(medians)
	var sieve [1 << 12]bool // spares most calls a look at the list
	slot := func(function uint32, ticks uint64) *bool {
		return &sieve[(uint64(function)*61+ticks)%uint64(len(sieve))]
	}
	for _, m := range sought {
		*slot(m.Stats.ID, m.Stats.Median) = true
	}
	from, to := r.filter.From, cmp.Or(r.filter.To, math.MaxUint64)
	var n counter
	visitor := trace.Visitor{Enter: n.enter, Exit: func(c *trace.Call) bool {
		if *slot(c.Func, c.Ticks()) && c.State.Complete() && c.End >= from && c.Start <= to {
			if i := slices.IndexFunc(sought, func(m *call) bool { return m.Stats.ID == c.Func && m.Stats.Median == c.Ticks() }); i >= 0 {
				sought[i].place = n.place(c)
				sought = slices.Delete(sought, i, i+1)
			}
		}
		return len(sought) > 0
	}}
	for i := 0; len(sought) > 0; i++ {
		if slices.ContainsFunc(sought, func(m *call) bool { return lengths[i].holds(m.Stats.Median) }) {
			r.trace.Goroutines[i].Walk(visitor)
		}
	}
	return medians
}
