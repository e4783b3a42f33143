package viewer

import (
	"cmp"
	"context"
	"slices"

	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

// flameNodes bounds a flame graph. The widest paths are kept.
const flameNodes = 20_000

// A flame is the call paths of a range of time, each after its parent and its wider siblings.
type flame struct {
	Nodes     []flameNode `json:"nodes"`
	Width     float64     `json:"width"`
	Functions names       `json:"functions"`
}

// A flameNode sums up the calls on one path. Times count only what lies in the range.
type flameNode struct {
	Parent     int     `json:"parent"` // -1 for an outermost call
	Func       uint32  `json:"func"`
	Count      int     `json:"count"`
	Incomplete int     `json:"incomplete"`
	Total      float64 `json:"total"` // of the complete calls
	// Width is Total, or the width of the callees if incomplete calls make that more.
	Width float64 `json:"width"`
	// Lane and Seq give the longest call.
	Lane    int `json:"lane"`
	Seq     int `json:"seq"`
	longest uint64
	// recent spares most look-ups in the tree, whose table is too large for the cache.
	recent [4]struct {
		function uint32
		path     int32 // 0, which is no one's child, if unused
	}
}

// prefer takes a call for the longest if it is longer, or as long and earlier.
func (n *flameNode) prefer(ticks uint64, lane, seq int) {
	if n.Count+n.Incomplete == 0 || cmp.Or(cmp.Compare(n.longest, ticks), lane-n.Lane, seq-n.Seq) < 0 {
		n.longest, n.Lane, n.Seq = ticks, lane, seq
	}
}

func (n *flameNode) add(other *flameNode) {
	n.prefer(other.longest, other.Lane, other.Seq)
	n.Count, n.Incomplete, n.Total = n.Count+other.Count, n.Incomplete+other.Incomplete, n.Total+other.Total
}

// paths is one core's share of a flame.
type paths struct {
	in    span
	tree  report.Tree
	nodes []flameNode
	open  []int
	_     [128]byte
}

func (p *paths) child(parent int, function uint32) int {
	path := p.tree.Child(parent, function)
	if path == len(p.nodes) {
		p.nodes = append(p.nodes, flameNode{Parent: parent, Func: function})
	}
	return path
}

func (p *paths) enter(depth int, function uint32) {
	if depth == 0 {
		p.open = append(p.open[:0], p.child(report.Root, function))
		return
	}
	parent := p.open[depth-1]
	slot := &p.nodes[parent].recent[function%4]
	path := int(slot.path)
	if path == 0 || slot.function != function {
		path = p.child(parent, function)
		slot = &p.nodes[parent].recent[function%4] // the nodes may have moved
		slot.function, slot.path = function, int32(path)
	}
	p.open = append(p.open[:depth], path)
}

func (p *paths) exit(c *call) {
	if !c.overlaps(p.in) {
		return
	}
	n := &p.nodes[p.open[c.Depth]]
	if c.ticks() >= n.longest {
		n.prefer(c.ticks(), c.Lane, c.Seq)
	}
	if !c.State.Complete() {
		n.Incomplete++
		return
	}
	n.Count++
	n.Total += float64(c.clip(p.in).ticks())
}

func (p *paths) merge(other *paths) {
	merged := []int{report.Root} // by the other's paths, plus one
	for i := range other.nodes {
		n := &other.nodes[i]
		path := p.child(merged[n.Parent+1], n.Func)
		if merged = append(merged, path); n.Count+n.Incomplete > 0 {
			p.nodes[path].add(n)
		}
	}
}

// flame answers for a range of time, in all lanes or in one.
func (s *Server) flame(ctx context.Context, p *params) (any, error) {
	all, lanes := &paths{in: p.span(always)}, s.lanes
	if i := p.integer("lane", 0, int64(len(lanes)-1), -1); i >= 0 {
		lanes = lanes[i : i+1]
	}
	// The callers of a lasting call are lasting too, and come before it.
	for _, k := range pieces(lanes, func(k *chunk) bool { return len(k.lasting) > 0 }) {
		for i := range k.lasting {
			all.enter(k.lasting[i].Depth, k.lasting[i].Func)
			all.exit(&k.lasting[i])
		}
	}
	var parts []*paths
	err := s.readAll(ctx, pieces(lanes, func(k *chunk) bool { return k.overlaps(all.in) }), func(r *reader) {
		part := &paths{in: all.in}
		parts, r.exit = append(parts, part), part.exit
		r.enter = func(c *trace.Call, _ int) { part.enter(c.Depth, c.Func) }
	})
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		all.merge(part)
	}
	f := all.flame()
	sought := s.query(p.Get("q"))
	for _, n := range f.Nodes {
		s.name(f.Functions, n.Func).Sought = sought.has(n.Func)
	}
	return f, nil
}

func (p *paths) flame() flame {
	inner := make([]float64, len(p.nodes)+1) // by path, plus one
	var order []int
	for i := len(p.nodes) - 1; i >= 0; i-- {
		n := &p.nodes[i]
		n.Width = max(n.Total, inner[i+1])
		if inner[n.Parent+1] += n.Width; n.Width > 0 {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(p.nodes[b].Width, p.nodes[a].Width), a-b) })
	f := flame{Nodes: []flameNode{}, Width: inner[0], Functions: make(names)}
	moved := map[int]int{report.Root: -1}
	for _, path := range first(order, flameNodes) {
		n := p.nodes[path]
		n.Parent, moved[path] = moved[n.Parent], len(f.Nodes)
		f.Nodes = append(f.Nodes, n)
	}
	return f
}
