// Package slowest finds the slowest calls of a function, and sets each beside
// the function's median call to show where the extra time went.
//
// One walk of the whole trace ranks the calls and finds the median length. Only
// the goroutines that hold a chosen call, or may hold the median one, are walked
// again, so memory does not grow with the size of a call. A query with tags takes
// one more walk first, since a caller may be tagged after its callee has ended.
package slowest

import (
	"cmp"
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
	// TriggerFirst puts the call that set off the snapshot ahead of slower ones. The trace must have a trigger.
	TriggerFirst bool
}

// A Result holds the calls found, slowest first. None lies inside another that is complete.
type Result struct {
	Calls []*call
	// Functions has the latencies of all that Filter keeps, whatever their tags.
	Functions []report.AccountRow
	Coverage  report.Coverage

	trace  *trace.Trace
	filter trace.Filter
}

// A call is a chosen call, with all that the trace holds of it.
type call struct {
	place
	// Stats is of its function, and Median is that function's median call, or nil if none is complete.
	Stats  *report.AccountRow
	Median *call
	// Callers lists the functions of the calls around it, outermost first.
	Callers []uint32
	// Tags lists its own in the order set, and Inherited those that its callers had at the time, outermost first.
	Tags, Inherited []trace.Tag
	Tree            *node
}

// Find answers a query.
func Find(t *trace.Trace, q Query) *Result {
	r := &Result{trace: t, filter: q.Filter}
	wanted := func(*trace.Goroutine, extent) bool { return true }
	if len(q.Tags) > 0 {
		tagged := findTagged(t, q)
		wanted = tagged.touches
		if len(q.Filter.Match) == 0 {
			wanted = tagged.bears
			if r.filter.Match = tagged.names; len(tagged.names) == 0 {
				return r
			}
		}
	}
	var rankers []*ranker
	lengths := make([]bounds, len(t.Goroutines))
	account := report.NewAccountBeside(t, r.filter, func() trace.Visitor {
		k := &ranker{limit: q.Top, wanted: wanted, lengths: lengths, levels: make([]level, 1)}
		if rankers = append(rankers, k); q.TriggerFirst {
			k.trigger = t.Info.Trigger.Start
		}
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
	var places, atTrigger []place
	for _, k := range rankers {
		places, atTrigger = append(places, k.best...), append(atTrigger, k.atTrigger...)
		for _, p := range k.unfinished {
			if stats(p.Func).Count > 0 || r.Coverage.Complete() == 0 || len(q.Tags) > 0 || r.isTrigger(p) {
				places = append(places, p)
			}
		}
	}
	slices.SortFunc(places, slowerFirst)
	if q.TriggerFirst {
		all := slices.Concat(places, atTrigger)
		if i := slices.IndexFunc(all, r.isTrigger); i >= 0 {
			places = slices.Insert(slices.DeleteFunc(places, func(p place) bool { return p == all[i] }), 0, all[i])
		}
	}
	for _, p := range places[:min(len(places), q.Top)] {
		r.Calls = append(r.Calls, &call{place: p, Stats: stats(p.Func)})
	}
}

func (r *Result) isTrigger(p place) bool {
	info := r.trace.Info
	return info != nil && info.Trigger.Is(r.trace.Function(p.Func).Name, p.Goroutine.ID, p.Start)
}

// mutedDuring returns the functions that were not traced for some of a call.
func (r *Result) mutedDuring(c *call) map[uint32]bool {
	return report.Muted(r.trace, trace.Filter{From: c.Start, To: c.End})
}
