package slowest

import (
	"cmp"
	"slices"

	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

const (
	// maxDepth bounds a tree. Deeper calls count as their caller's self time.
	maxDepth = 200
	// maxEvents bounds the events and tags kept for one node.
	maxEvents = 100
)

// A Node is all the calls of one function that its parent's calls made. The calls
// that those made to the same function, as a recursion does, are folded in too.
// Times are in ticks.
type Node struct {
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
	Children []*Node

	byFunc map[uint32]*Node // made on demand
}

// child returns the node for a function, or nil. So it does if n is nil.
func (n *Node) child(function uint32) *Node {
	if n == nil {
		return nil
	}
	if n.byFunc == nil {
		n.byFunc = make(map[uint32]*Node, len(n.Children))
		for _, c := range n.Children {
			n.byFunc[c.Func] = c
		}
	}
	return n.byFunc[function]
}

// growTrees fills in the Callers and the Tree of each call.
func growTrees(t *trace.Trace, calls []*Call) {
	if len(calls) == 0 {
		return
	}
	var filter trace.Filter
	waiting := make(map[*trace.Goroutine][]*Call)
	slices.SortFunc(calls, func(a, b *Call) int { return cmp.Or(cmp.Compare(a.Start, b.Start), a.depth-b.depth) })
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
	all       map[*trace.Goroutine][]*Call
	goroutine *trace.Goroutine
	waiting   []*Call   // not yet ended, in order of entry
	growing   []*sprout // more than one where a median call lies in a slow one

	open []uint32 // by depth
	tags []openTag
}

type openTag struct {
	depth int
	trace.Tag
}

func (g *grower) enter(c *trace.Call) {
	if c.Goroutine != g.goroutine {
		g.goroutine, g.waiting, g.tags = c.Goroutine, g.all[c.Goroutine], nil
	}
	g.open = append(g.open[:c.Depth], c.Func)
	for i := 0; i < len(g.waiting) && g.waiting[i].Start <= c.Start; i++ {
		if w := g.waiting[i]; w.Start == c.Start && w.depth == c.Depth && w.Func == c.Func {
			g.growing = append(g.growing, &sprout{call: w})
		}
	}
	for _, s := range g.growing {
		s.enter(c)
	}
}

func (g *grower) exit(c *trace.Call) bool {
	for i := len(g.growing) - 1; i >= 0; i-- {
		s := g.growing[i]
		if s.exit(c); s.call.depth != c.Depth {
			continue
		}
		// On a coarse clock, an empty call may begin at the same tick as the one sought.
		if g.growing = g.growing[:i]; placeOf(c) == s.call.place {
			g.finish(s)
		}
	}
	for n := len(g.tags); n > 0 && g.tags[n-1].depth >= c.Depth; n-- {
		g.tags = g.tags[:n-1]
	}
	return len(g.waiting) > 0
}

func (g *grower) finish(s *sprout) {
	c := s.call
	c.Tree, c.Callers = s.nodes[0], make([]Caller, c.depth)
	for depth := range c.Callers {
		c.Callers[depth].Func = g.open[depth]
	}
	for _, tag := range g.tags {
		if tag.depth < c.depth && len(c.Callers[tag.depth].Tags) < maxEvents {
			c.Callers[tag.depth].Tags = append(c.Callers[tag.depth].Tags, tag.Tag)
		}
	}
	g.waiting = slices.DeleteFunc(g.waiting, func(w *Call) bool { return w == c })
}

func (g *grower) event(_ *trace.Goroutine, open int, e trace.Event) {
	if open > 0 && e.Kind == trace.EventTag {
		g.tags = append(g.tags, openTag{open - 1, trace.Tag{Key: e.Name, Value: e.Data}})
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
	call  *Call
	paths report.Tree
	nodes []*Node // by path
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
		s.nodes = append(s.nodes, &Node{Func: c.Func, Start: c.Start, Args: c.Args()})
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
