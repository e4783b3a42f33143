package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/trace"
)

// shownDepth is the most rows of one stack. The middle of a deeper one is left out.
const shownDepth = 64

// rankings are the ways in which paths are ranked.
var rankings = [...]string{"by self time", "by calls", "still open at the end, by time so far"}

// measure returns a path's value in a ranking, and the count that admits it unless it is 0.
func (p *PathStats) measure(ranking int, scale float64) (value float64, count uint64) {
	switch ranking {
	case 0:
		return p.Self * scale, p.Count
	case 1:
		return float64(p.Count), p.Count
	}
	return p.Waited * scale, p.Parked
}

// TopStacks ranks call paths in each of the rankings.
type TopStacks struct {
	// Limit is how many of each to keep, or 0 for all.
	Limit int
	// Frequency is that of the ticks that it ranks and prints in.
	Frequency uint64
	// Unique counts the paths offered.
	Unique int

	lists [len(rankings)][]rankedStack
	best  []rankedStack
}

type rankedStack struct {
	value float64
	// Ties go to the lower of these.
	goroutine uint64
	order     int

	owner    *trace.Goroutine
	rows     []stackRow
	function func(uint32) (trace.Function, bool)
}

type stackRow struct {
	depth    int
	function uint32
	PathStats
}

func compareStacks(a, b rankedStack) int {
	return cmp.Or(cmp.Compare(b.value, a.value), cmp.Compare(a.goroutine, b.goroutine), a.order-b.order)
}

// Offer takes a profile's paths into the ranking.
func (t *TopStacks) Offer(p *Profile) {
	t.Unique += len(p.Paths)
	scale := float64(t.Frequency) / float64(p.Frequency)
	var goroutine uint64
	if p.Goroutine != nil {
		goroutine = p.Goroutine.ID
	}
	// Among many goroutines, few have anything to add: one pass shows it.
	var most PathStats
	for _, path := range p.Paths {
		s := &p.Stats[path]
		most.Count, most.Parked = max(most.Count, s.Count), most.Parked|s.Parked
		if s.Self > most.Self {
			most.Self = s.Self
		}
		most.Waited += s.Waited
	}
	for i, list := range t.lists {
		bound, count := most.measure(i, scale)
		if count == 0 || t.isFull(list) && compareStacks(rankedStack{value: bound, goroutine: goroutine}, list[t.Limit-1]) > 0 {
			continue
		}
		t.best = t.best[:0]
		for order, path := range p.Paths {
			value, count := p.Stats[path].measure(i, scale)
			if count == 0 || t.isFull(list) && value < list[t.Limit-1].value {
				continue
			}
			r := rankedStack{value: value, goroutine: goroutine, order: order, owner: p.Goroutine, function: p.Function}
			if !t.isFull(list) || compareStacks(r, list[t.Limit-1]) < 0 {
				t.best = append(t.best, r)
			}
			if t.Limit > 0 && len(t.best) > 2*t.Limit {
				t.best = t.trim(t.best)
			}
		}
		if len(t.best) == 0 {
			continue
		}
		for _, r := range t.trim(t.best) {
			r.rows = stackRows(p, p.Paths[r.order], scale)
			list = append(list, r)
		}
		if t.lists[i] = list; t.Limit > 0 {
			t.lists[i] = t.trim(list)
		}
	}
}

func (t *TopStacks) isFull(list []rankedStack) bool { return t.Limit > 0 && len(list) >= t.Limit }

func (t *TopStacks) trim(list []rankedStack) []rankedStack {
	slices.SortStableFunc(list, compareStacks)
	return first(list, t.Limit)
}

// Merge takes in another ranking.
func (t *TopStacks) Merge(other *TopStacks) {
	t.Unique += other.Unique
	for i := range t.lists {
		t.lists[i] = t.trim(append(t.lists[i], other.lists[i]...))
	}
}

func stackRows(p *Profile, path int, scale float64) []stackRow {
	depth := 0
	for at := path; at != Root; at = p.Tree.Parent(at) {
		depth++
	}
	rows := make([]stackRow, 0, min(depth, shownDepth))
	for ; path != Root; path = p.Tree.Parent(path) {
		if depth--; len(rows) < shownDepth/2 || depth < shownDepth/2 {
			rows = append(rows, stackRow{depth: depth, function: p.Tree.Function(path)})
			rows[len(rows)-1].add(p.Stats[path], scale)
		}
	}
	slices.Reverse(rows)
	return rows
}

// AppendText appends the rankings for people, within width columns unless that
// is 0. Times are in the ticks of clock.
func (t *TopStacks) AppendText(b []byte, clock *trace.Trace, width int) []byte {
	b = fmt.Appendf(b, "Unique stacks: %s\n", display.Count(t.Unique))
	for i, title := range rankings {
		list := t.trim(t.lists[i])
		if len(list) > 0 {
			b = fmt.Appendf(b, "\nTop %s %s:\n", display.Plural(len(list), "stack"), title)
		}
		for _, r := range list {
			if last := r.rows[len(r.rows)-1]; i < len(rankings)-1 {
				b = fmt.Appendf(b, "\n%s in %s", display.Ticks(clock, last.Self), display.Plural(last.Count, "call"))
			} else {
				b = fmt.Appendf(b, "\n%s so far in %s", display.Ticks(clock, last.Waited), display.Plural(last.Parked, "open call"))
			}
			if r.owner != nil {
				b = fmt.Appendf(b, ", %s %d", Owner(clock), r.goroutine)
			}
			b = r.table(clock).Append(append(b, '\n'), width)
		}
	}
	return b
}

// WriteEachTop writes the rankings of each goroutine. It takes a few goroutines
// at a time, since the text of all can be far larger than the trace.
func WriteEachTop(w io.Writer, t *trace.Trace, f trace.Filter, limit, width int) (Coverage, error) {
	var ids []uint64
	for _, g := range t.Select(f) {
		ids = append(ids, g.ID)
	}
	var calls Coverage
	texts := make([][]byte, len(t.Goroutines))
	render := func(p *Profile) {
		top := TopStacks{Limit: limit, Frequency: p.Frequency}
		top.Offer(p)
		texts[p.Goroutine.Index] = top.AppendText(fmt.Appendf(nil, "\n== %s %d ==\n", Owner(t), p.Goroutine.ID), t, width)
	}
	for f.Goroutines = range slices.Chunk(slices.Compact(ids), 2048) {
		met := EachProfile(t, f, func() func(*Profile) { return render })
		calls.Add(&met)
		for _, g := range t.Select(f) {
			if _, err := w.Write(texts[g.Index]); err != nil {
				return calls, err
			}
			texts[g.Index] = nil
		}
	}
	return calls, nil
}

var stackColumns = []display.Column{
	{Title: "lvl"}, {Title: "calls"}, {Title: "total"}, {Title: "self"}, {Title: "incomplete", Spare: 1},
	{Title: "function", Name: true}, {Title: "where", Left: true},
}

func (r *rankedStack) table(clock *trace.Trace) *display.Table {
	table := &display.Table{Columns: stackColumns}
	for i, row := range r.rows {
		if i > 0 && row.depth > r.rows[i-1].depth+1 {
			table.Add("", "", "", "", "", "… "+display.Plural(row.depth-r.rows[i-1].depth-1, "level"), "")
		}
		f, muted := r.function(row.function)
		calls := callCount(row.Count, muted)
		if row.PathStats == (PathStats{}) { // a caller that the filter does not keep
			calls = "-"
		}
		table.Add("#"+strconv.Itoa(row.depth), calls, timeCell(clock, row.Count, row.Total), timeCell(clock, row.Count, row.Self),
			countCell(row.Incomplete), f.Name, display.Position(f))
	}
	return table
}
