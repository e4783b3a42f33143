package report

import (
	"cmp"
	"slices"

	"github.com/contrail/contrail/internal/display"
)

// The ways in which paths are ranked.
const (
	bySelf = iota
	byCalls
	byWait
	rankings
)

// TopStacks ranks call paths in each of those ways.
type TopStacks struct {
	// Limit is how many of each to keep, or 0 for all.
	Limit int
	// Frequency is that of the ticks that it ranks and prints in.
	Frequency uint64
	// Source, if set, is printed with the goroutine of each path that is offered.
	Source string

	offered   int
	lists     [rankings]ranking
	functions map[uint32]*stackFunction
	// rows has, by path, the rows made so far of the profile on offer, and made lists those paths.
	rows []*stackRow
	made []int
}

// A ranking holds the best stacks so far, in no order, and some that have been beaten.
type ranking struct {
	stacks []rankedStack
	// worst is the last of the best at the latest trim, and zero until the ranking is full.
	worst rankedStack
}

type rankedStack struct {
	value float64
	// Ties go to the lower of these.
	goroutine uint64
	order     int

	*stackRow // the innermost
}

// A stackRow is a copy of one path of a profile. The stacks through it share it.
type stackRow struct {
	PathStats
	*stackFunction
	depth  int
	caller *stackRow
	// outer is the row at which the outer half of what is shown ends: a caller, or itself.
	outer *stackRow
}

// A stackFunction is what all rows of a function in one trace have in common.
type stackFunction struct {
	name, where display.Cell
	muted       bool
	// merged is set if the rows sum up all goroutines.
	merged bool
	source string
}

func compareStacks(a, b rankedStack) int {
	if a.value != b.value {
		return cmp.Compare(b.value, a.value)
	}
	if c := cmp.Or(cmp.Compare(a.goroutine, b.goroutine), a.order-b.order); c != 0 {
		return c
	}
	return cmp.Compare(a.source, b.source)
}

// Offer takes a profile's paths into the rankings. All profiles offered must be
// of one trace: rank another apart, and then Merge.
func (t *TopStacks) Offer(p *Profile) {
	t.offered += len(p.Paths)
	scale := float64(t.Frequency) / float64(p.Frequency)
	var goroutine uint64
	if p.Goroutine != nil {
		goroutine = p.Goroutine.ID
	}
	admit := func(r *ranking, value float64, order int) {
		r.stacks = append(r.stacks, rankedStack{value, goroutine, order, t.row(p, p.Paths[order], scale)})
		if t.Limit > 0 && len(r.stacks)/2 >= t.Limit {
			r.trim(t.Limit)
		}
	}
	for order, path := range p.Paths {
		s := &p.Stats[path]
		if r := &t.lists[bySelf]; s.Count > 0 && r.wants(s.Self*scale, goroutine) {
			admit(r, s.Self*scale, order)
		}
		if r := &t.lists[byCalls]; s.Count > 0 && r.wants(float64(s.Count), goroutine) {
			admit(r, float64(s.Count), order)
		}
		if r := &t.lists[byWait]; s.Parked > 0 && r.wants(s.Waited*scale, goroutine) {
			admit(r, s.Waited*scale, order)
		}
	}
	for _, path := range t.made {
		t.rows[path] = nil
	}
	t.made = t.made[:0]
}

// wants reports whether a stack could be among the best.
func (r *ranking) wants(value float64, goroutine uint64) bool {
	return value > r.worst.value || value == r.worst.value && (goroutine <= r.worst.goroutine || r.worst.stackRow == nil)
}

// trim sorts the stacks, and keeps the first limit of them unless that is 0.
func (r *ranking) trim(limit int) {
	slices.SortFunc(r.stacks, compareStacks)
	if limit > 0 && len(r.stacks) >= limit {
		r.stacks, r.worst = r.stacks[:limit], r.stacks[limit-1]
	}
}

// row returns the row of a path, and makes those of its callers too.
func (t *TopStacks) row(p *Profile, path int, scale float64) *stackRow {
	if more := p.Tree.Len() - len(t.rows); more > 0 {
		t.rows = append(t.rows, make([]*stackRow, more)...)
	}
	old := len(t.made)
	for at := path; at != Root && t.rows[at] == nil; at = p.Tree.Parent(at) {
		t.made = append(t.made, at)
	}
	for _, at := range slices.Backward(t.made[old:]) {
		row := &stackRow{stackFunction: t.function(p, p.Tree.Function(at))}
		row.add(p.Stats[at], scale)
		if parent := p.Tree.Parent(at); parent != Root {
			row.caller, row.depth = t.rows[parent], t.rows[parent].depth+1
		}
		if row.outer = row; row.depth >= shownDepth/2 {
			row.outer = row.caller.outer
		}
		t.rows[at] = row
	}
	return t.rows[path]
}

func (t *TopStacks) function(p *Profile, id uint32) *stackFunction {
	if t.functions == nil {
		t.functions = make(map[uint32]*stackFunction)
	}
	if known := t.functions[id]; known != nil {
		return known
	}
	f, muted := p.Function(id)
	t.functions[id] = &stackFunction{
		name: display.NewCell(f.Name), where: display.NewCell(display.Position(f)), muted: muted,
		merged: p.Goroutine == nil, source: display.Safe(t.Source),
	}
	return t.functions[id]
}

// Merge takes in the rankings of other.
func (t *TopStacks) Merge(other *TopStacks) {
	t.offered += other.offered
	for i := range t.lists {
		t.lists[i].stacks = append(t.lists[i].stacks, other.lists[i].stacks...)
	}
}

// reset empties the rankings, for more profiles of the same trace.
func (t *TopStacks) reset() {
	t.offered = 0
	for i, r := range t.lists {
		t.lists[i] = ranking{stacks: r.stacks[:0]}
	}
}
