// Package slowest finds the slowest calls of a function, and sets each beside
// the function's median call to show where the extra time went.
//
// One walk of the whole trace ranks the calls and finds the median length. Only
// the goroutines that hold a chosen call, or may hold the median one, are walked
// again, so memory does not grow with the size of a call.
package slowest

import (
	"cmp"
	"math"
	"slices"

	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

// A Query says which calls to find.
type Query struct {
	// Filter's Match names the functions. It may be empty if Tags is not.
	Filter trace.Filter
	// Tags keeps the calls that have all these tags, each on the call itself, a
	// caller or a callee. Without Match it keeps the calls that bear the first.
	Tags []TagPattern
	// Top is how many to find.
	Top int
}

// A Result holds the calls found, slowest first. None lies inside another that is complete.
type Result struct {
	Calls []*Call
	// Functions has the latencies of all that Filter keeps, whatever their tags.
	Functions []report.AccountRow
	Coverage  report.Coverage

	trace  *trace.Trace
	filter trace.Filter
}

// A Call is a chosen call, with all that the trace holds of it.
type Call struct {
	place
	// Stats is of its function, and Median is that function's median call, or nil if none is complete.
	Stats  *report.AccountRow
	Median *Call
	// Callers lists the calls around it, outermost first.
	Callers []Caller
	Tree    *Node
}

// A Caller is a call around a chosen one, with the tags that it had by the end of that.
type Caller struct {
	Func uint32
	Tags []trace.Tag
}

// A place identifies a call.
type place struct {
	Goroutine  *trace.Goroutine
	Func       uint32
	State      trace.State
	depth      int
	Start, End uint64
}

func placeOf(c *trace.Call) place {
	return place{c.Goroutine, c.Func, c.State, c.Depth, c.Start, c.End}
}

// Ticks returns the call's length, which is a lower bound unless it is complete.
func (p *place) Ticks() uint64 { return p.End - p.Start }

// slowerFirst is a total order, so that the result does not depend on which core walked what.
func slowerFirst(a, b *place) int {
	if a.Ticks() != b.Ticks() {
		return cmp.Compare(b.Ticks(), a.Ticks())
	}
	return cmp.Or(a.Goroutine.Index-b.Goroutine.Index, cmp.Compare(a.Start, b.Start), a.depth-b.depth)
}

// Find answers a query.
func Find(t *trace.Trace, q Query) *Result {
	r := &Result{trace: t, filter: q.Filter}
	wanted := func(*trace.Call) bool { return true }
	if len(q.Tags) > 0 {
		tagged := findTagged(t, q)
		wanted = tagged.touches
		if len(q.Filter.Match) == 0 {
			wanted = tagged.bears
			if r.filter.Match = tagged.names(t); len(r.filter.Match) == 0 {
				return r
			}
		}
	}
	var rankers []*ranker
	lengths := make([]bounds, len(t.Goroutines))
	account := report.NewAccountBeside(t, r.filter, func() trace.Visitor {
		k := &ranker{limit: q.Top, wanted: wanted, lengths: lengths, top: new(ranking)}
		rankers = append(rankers, k)
		return trace.Visitor{Enter: k.enter, Exit: k.exit}
	})
	r.Functions, r.Coverage = account.Rows, account.Calls
	r.choose(rankers, q)

	growTrees(t, append(r.findMedians(lengths), r.Calls...))
	return r
}

// choose merges the cores' rankings. A request that hangs is the slowest of all,
// so unfinished calls are ranked too, by their length so far. That is no news of
// a function that never returns, such as a server's loop, unless it was asked for.
func (r *Result) choose(rankers []*ranker, q Query) {
	stats := func(id uint32) *report.AccountRow {
		i, _ := slices.BinarySearchFunc(r.Functions, id, func(row report.AccountRow, id uint32) int { return cmp.Compare(row.ID, id) })
		return &r.Functions[i]
	}
	var places []*place
	for _, k := range rankers {
		places = append(places, k.top.calls...)
		for _, p := range k.unfinished {
			if stats(p.Func).Count > 0 || r.Coverage.Complete() == 0 || len(q.Tags) > 0 || r.isTrigger(p) {
				places = append(places, p)
			}
		}
	}
	slices.SortFunc(places, slowerFirst)
	for _, p := range places[:min(len(places), q.Top)] {
		r.Calls = append(r.Calls, &Call{place: *p, Stats: stats(p.Func)})
	}
}

func (r *Result) isTrigger(p *place) bool {
	info := r.trace.Info
	return info != nil && info.Trigger.Goroutine == p.Goroutine.ID && info.Trigger.Start == p.Start &&
		info.Trigger.Function == r.trace.Function(p.Func).Name
}

// mutedDuring returns the functions that were not traced for some of a call.
func (r *Result) mutedDuring(c *Call) map[uint32]bool {
	return report.Muted(r.trace, trace.Filter{From: c.Start, To: c.End})
}

// findMedians gives each call its function's first call of the median length, and returns those.
func (r *Result) findMedians(lengths []bounds) []*Call {
	var medians []*Call
	for _, c := range r.Calls {
		if i := slices.IndexFunc(medians, func(m *Call) bool { return m.Stats == c.Stats }); i >= 0 {
			c.Median = medians[i]
		} else if c.Stats.Count > 0 {
			c.Median = &Call{Stats: c.Stats}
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
	visitor := trace.Visitor{Exit: func(c *trace.Call) bool {
		if *slot(c.Func, c.Ticks()) && c.State.Complete() && c.End >= from && c.Start <= to {
			if i := slices.IndexFunc(sought, func(m *Call) bool { return m.Stats.ID == c.Func && m.Stats.Median == c.Ticks() }); i >= 0 {
				sought[i].place = placeOf(c)
				sought = slices.Delete(sought, i, i+1)
			}
		}
		return len(sought) > 0
	}}
	for i := 0; len(sought) > 0; i++ {
		if b := lengths[i]; slices.ContainsFunc(sought, func(m *Call) bool { return b.least <= m.Stats.Median && m.Stats.Median < b.above }) {
			r.trace.Goroutines[i].Walk(visitor)
		}
	}
	return medians
}

// bounds encloses the lengths of one goroutine's calls. The zero value is empty.
type bounds struct{ least, above uint64 }

// A ranking lists calls, slowest first. It is never changed, only replaced.
type ranking struct {
	calls []*place
	floor uint64 // a shorter call cannot get in
}

func (r *ranking) with(p place, limit int) *ranking {
	i, _ := slices.BinarySearchFunc(r.calls, &p, slowerFirst)
	if i >= limit {
		return r
	}
	kept := p // only now does it go to the heap
	next := &ranking{calls: slices.Concat(r.calls[:i], []*place{&kept}, r.calls[i:min(len(r.calls), limit-1)])}
	if len(next.calls) == limit {
		next.floor = next.calls[limit-1].Ticks()
	}
	return next
}

// A ranker ranks the calls that one core walks.
type ranker struct {
	limit   int
	wanted  func(*trace.Call) bool
	lengths []bounds // by goroutine, shared by all cores

	top *ranking
	// before has, by depth, the ranking as each open call began. A call is added to
	// that one, and so takes the place of those inside it.
	before     []*ranking
	unfinished []*place
}

func (k *ranker) enter(c *trace.Call) {
	if c.Depth == len(k.before) {
		k.before = append(k.before, nil)
	}
	if k.before[c.Depth] != k.top { // rarely, and a needless store would cost a write barrier
		k.before[c.Depth] = k.top
	}
}

func (k *ranker) exit(c *trace.Call) bool {
	ticks := c.Ticks()
	switch {
	case c.State.Complete():
		if b := &k.lengths[c.Goroutine.Index]; b.above == 0 {
			*b = bounds{ticks, ticks + 1}
		} else if ticks < b.least || ticks >= b.above {
			*b = bounds{min(b.least, ticks), max(b.above, ticks+1)}
		}
		if before := k.before[c.Depth]; ticks >= before.floor && k.wanted(c) {
			k.top = before.with(placeOf(c), k.limit)
		}
	case (c.State == trace.Running || c.State == trace.Partial) && k.wanted(c):
		p := placeOf(c)
		k.unfinished = append(k.unfinished, &p)
	}
	return true
}
