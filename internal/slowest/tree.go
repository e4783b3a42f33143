package slowest

import (
	"slices"

	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

const (
	// maxDepth bounds a tree. Deeper calls count as their caller's self time.
	maxDepth = 200
	// maxEvents bounds the events and tags kept for one node, and the tags kept of a call's callers.
	maxEvents = 100
)

// A node sums up the calls that its parent's calls made to one function. If that
// function calls itself directly, those calls are folded in too.
// Times are in ticks.
type node struct {
	Func uint32
	// Calls counts them. Of those, Unwound ended in a panic, Unfinished have run at
	// least as long as Total takes them to, and Untimed lack one end and add no time.
	Calls, Unwound, Unfinished, Untimed uint64
	Recursive                           bool
	// Start is that of the first. Total is Self plus the Total of each child.
	Start, Total, Self, Longest uint64
	// Args is of the first call.
	Args []uint64
	// Events holds the first events and tags, and MoreEvents counts the rest.
	Events     []trace.Event
	MoreEvents int
	// Children is in the order of their first calls.
	Children []*node

	byFunc map[uint32]*node // made on demand
}

// child returns the node for a function, or nil. So it does if n is nil.
func (n *node) child(function uint32) *node {
	if n == nil {
		return nil
	}
	if n.byFunc == nil {
		n.byFunc = make(map[uint32]*node, len(n.Children))
		for _, c := range n.Children {
			n.byFunc[c.Func] = c
		}
	}
	return n.byFunc[function]
}

// growTrees fills in the callers, the tags and the tree of each call.
func growTrees(t *trace.Trace, calls []*call) {
	if len(calls) == 0 {
		return
	}
	var filter trace.Filter
	waiting := make(map[*trace.Goroutine][]*call)
	slices.SortFunc(calls, func(a, b *call) int { return a.seq - b.seq })
	for _, c := range calls {
		waiting[c.Goroutine] = append(waiting[c.Goroutine], c)
		filter.Goroutines = append(filter.Goroutines, c.Goroutine.ID)
	}
	t.Walk(filter, func() trace.Visitor {
		g := &grower{all: waiting}
		return trace.Visitor{Enter: g.enter, Exit: g.exit, Event: g.event}
	})
}

// A grower walks goroutines up to the end of their last chosen calls.
type grower struct {
	counter
	all     map[*trace.Goroutine][]*call
	waiting []*call   // not yet entered, in order of entry
	growing []*sprout // outermost first: a median call may lie in a slow one
	tags    openTags
}

func (g *grower) enter(c *trace.Call) {
	if c.Goroutine != g.goroutine {
		g.waiting = g.all[c.Goroutine]
		g.tags.pop(0)
	}
	g.counter.enter(c)
	for ; len(g.waiting) > 0 && g.waiting[0].seq == g.open[c.Depth].seq; g.waiting = g.waiting[1:] {
		g.growing = append(g.growing, &sprout{call: g.waiting[0]})
	}
	for _, s := range g.growing {
		s.enter(c)
	}
}

func (g *grower) exit(c *trace.Call) bool {
	g.tags.pop(c.Depth)
	for i, s := range slices.Backward(g.growing) {
		if s.exit(c); len(s.open) > 0 {
			continue
		}
		g.growing, s.call.Tree, s.call.Tags = g.growing[:i], s.nodes[0], c.Tags()
		for _, caller := range g.open[:c.Depth] {
			s.call.Callers = append(s.call.Callers, caller.function)
		}
		for _, tag := range g.tags.list[max(len(g.tags.list)-maxEvents, 0):] {
			s.call.Inherited = append(s.call.Inherited, tag.Tag)
		}
	}
	return len(g.waiting)+len(g.growing) > 0
}

func (g *grower) event(_ *trace.Goroutine, open int, e trace.Event) {
	if open > 0 && e.Kind == trace.EventTag {
		g.tags.set(&g.counter, open-1, e)
	}
	for _, s := range g.growing {
		if n := s.nodes[s.open[len(s.open)-1].path]; len(n.Events) < maxEvents {
			n.Events = append(n.Events, e)
		} else {
			n.MoreEvents++
		}
	}
}

// A sprout is the tree of a call that is being walked.
type sprout struct {
	call  *call
	paths report.Tree
	nodes []*node // by path
	open  []frame
}

type frame struct {
	path, level int
	// A folded call shares its caller's node.
	folded bool
	// inner is the time that callees have added to other nodes.
	inner uint64
}

func (s *sprout) enter(c *trace.Call) {
	caller := frame{path: report.Root}
	if len(s.open) > 0 {
		if caller = s.open[len(s.open)-1]; caller.level == maxDepth || s.nodes[caller.path].Func == c.Func {
			s.open = append(s.open, frame{path: caller.path, level: caller.level, folded: true})
			return
		}
	}
	path := s.paths.Child(caller.path, c.Func)
	if path == len(s.nodes) {
		s.nodes = append(s.nodes, &node{Func: c.Func, Start: c.Start, Args: c.Args()})
		if path > 0 {
			s.nodes[caller.path].Children = append(s.nodes[caller.path].Children, s.nodes[path])
		}
	}
	s.open = append(s.open, frame{path: path, level: caller.level + 1})
}

func (s *sprout) exit(c *trace.Call) {
	f := s.open[len(s.open)-1]
	s.open = s.open[:len(s.open)-1]
	n, timed := s.nodes[f.path], c.State != trace.NoExit && c.State != trace.NoEntry
	if n.Func == c.Func {
		n.Calls, n.Recursive = n.Calls+1, n.Recursive || f.folded
		switch {
		case !timed:
			n.Untimed++
		case !c.State.Complete():
			n.Unfinished++
		case c.State == trace.Unwound:
			n.Unwound++
		}
	}
	taken := f.inner
	if !f.folded {
		if timed {
			taken = max(taken, c.Ticks())
		}
		n.Total, n.Self, n.Longest = n.Total+taken, n.Self+taken-f.inner, max(n.Longest, taken)
	}
	if len(s.open) > 0 {
		s.open[len(s.open)-1].inner += taken
	}
}
