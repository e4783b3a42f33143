package diff

import (
	"cmp"
	"math"
	"slices"

	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/trace"
)

// A Side is what one trace says of each function, by name.
type Side struct {
	Coverage report.Coverage

	trace     *trace.Trace
	filter    trace.Filter
	functions map[string]*function
}

// A function sums up a function's complete calls. Times are in nanoseconds.
type function struct {
	trace.Function
	muted      bool
	calls, sum float64
	// Where several ids have one name, these are of the one that has most of the calls.
	median, p99 float64

	// The rest is not kept of a muted function.

	// outer counts the calls that no call of the same function encloses, and total is their time.
	outer, total float64
	// logSelf sums the roughLog of each call's self time.
	self, logSelf sum
	callsMuted    bool
	callees       map[string]*edge
}

// An edge sums up the calls that a function's complete calls made to another.
type edge struct {
	calls       sum // over the caller's calls
	total, self float64
}

// Muted returns the names of the functions that were not traced for some of the time of
// the calls that f keeps. Those count whole, so they may reach outside its range.
func Muted(t *trace.Trace, f trace.Filter) []string {
	if len(t.Lacks.Muted) > 0 && (f.From != 0 || f.To != 0) {
		f = reach(t, f)
	}
	var names []string
	for id := range report.Muted(t, f) {
		names = append(names, t.Function(id).Name)
	}
	return names
}

// reach widens f's range to hold the complete calls that it keeps.
func reach(t *trace.Trace, f trace.Filter) trace.Filter {
	f.To, f.Callees = cmp.Or(f.To, math.MaxUint64), true
	var spans []*records.Span
	t.Walk(f, func() trace.Visitor {
		span := &records.Span{From: f.From, To: f.To}
		spans = append(spans, span)
		return trace.Visitor{Exit: func(c *trace.Call) bool {
			if c.State.Complete() && (c.Start < span.From || c.End > span.To) {
				span.From, span.To = min(span.From, c.Start), max(span.To, c.End)
			}
			return true
		}}
	})
	for _, span := range spans {
		f.From, f.To = min(f.From, span.From), max(f.To, span.To)
	}
	return f
}

// Measure sums up a trace. A filter's Match keeps its functions with all that they call.
//
// Muted names the functions that were muted in either trace. The time of their
// unrecorded calls lies in their callers' self time, so that of their recorded
// calls is put there too: only then can the callers be compared.
func Measure(t *trace.Trace, f trace.Filter, muted []string) *Side {
	muted = slices.Sorted(slices.Values(muted))
	isMuted := func(id uint32) bool {
		_, found := slices.BinarySearch(muted, t.Function(id).Name)
		return found
	}
	var meters []*meter
	f.Callees = true
	scale := 1e9 / float64(t.Frequency())
	newMeter := func() trace.Visitor {
		m := &meter{paths: make([]path, 1), open: make([]frame, 1), from: f.From, to: cmp.Or(f.To, math.MaxUint64), scale: scale, isMuted: isMuted}
		meters = append(meters, m)
		return trace.Visitor{Enter: m.enter, Exit: m.exit}
	}
	var account *report.Account
	if f.From == 0 && f.To == 0 {
		account = report.NewAccountBeside(t, f, newMeter)
	} else { // a call in the range counts with all its callees, which the filter would hide
		account = report.NewAccount(t, f, false)
		t.Walk(trace.Filter{Match: f.Match, Callees: true, Goroutines: f.Goroutines}, newMeter)
	}
	s := &Side{Coverage: account.Calls, trace: t, filter: f, functions: make(map[string]*function)}
	for _, row := range account.Rows {
		if row.Count == 0 {
			continue
		}
		fn := s.functions[row.Name]
		if fn == nil {
			fn = &function{Function: row.Function, muted: isMuted(row.ID), callees: make(map[string]*edge)}
			s.functions[row.Name] = fn
		}
		if float64(row.Count) > fn.calls {
			fn.median, fn.p99 = float64(row.Median)*scale, float64(row.P99)*scale
		}
		fn.calls, fn.sum = fn.calls+float64(row.Count), fn.sum+row.Sum*scale
	}
	for _, m := range meters {
		m.addTo(s)
	}
	return s
}
