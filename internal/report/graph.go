package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/trace"
)

// A Graph holds the latencies of the calls between each pair of functions.
type Graph struct {
	Calls Coverage

	trace *trace.Trace
	muted map[uint32]bool
	// edges is keyed by the caller's id, or 0 for none, and below it the callee's.
	edges map[uint64]pool
}

// NewGraph gathers the calls that f keeps, and those that they made.
func NewGraph(t *trace.Trace, f trace.Filter) *Graph {
	g := &Graph{trace: t, muted: Muted(t, f)}
	f.Callees = true
	g.edges, g.Calls = gather(t, f, func(l *ledger) trace.Visitor {
		return trace.Visitor{Exit: func(c *trace.Call) bool {
			var caller uint32
			if c.Depth > 0 {
				caller, _ = c.Caller(c.Depth - 1)
			}
			l.add(uint64(caller)<<32|uint64(c.Func), c)
			return true
		}}
	})
	return g
}

// measure works out the statistics of edges and vertices, where key says which
// vertex a function is. The zero key is the root. An edge has a complete call;
// a vertex may have none.
func measure[K comparable](g *Graph, key func(id uint32) K) (edges map[[2]K]*Stats, vertices map[K]*Stats) {
	edgePools, vertexPools := make(map[[2]K]pool), make(map[K]pool)
	for ids, p := range g.edges {
		var caller K
		callee := key(uint32(ids))
		vertexPools[callee] = append(vertexPools[callee], p...)
		if !slices.ContainsFunc(p, func(l *latencies) bool { return l.Count > 0 }) {
			continue
		}
		if ids>>32 != 0 {
			caller = key(uint32(ids >> 32))
			vertexPools[caller] = append(vertexPools[caller], pool{}...)
		}
		edgePools[[2]K{caller, callee}] = append(edgePools[[2]K{caller, callee}], p...)
	}
	return allStats(edgePools), allStats(vertexPools)
}

func sortedEdges[K cmp.Ordered, V any](edges map[[2]K]V) [][2]K {
	return slices.SortedFunc(maps.Keys(edges), func(a, b [2]K) int { return slices.Compare(a[:], b[:]) })
}

// None is the statistic that leaves a label or a color out.
const None = "none"

// GraphStyle says which of [Statistics] labels and colors a graph. Each may be None.
type GraphStyle struct {
	EdgeLabel, EdgeColor     string
	VertexLabel, VertexColor string
	// NameLimit is the number of characters after which a name is cut.
	NameLimit int
}

// value returns a statistic in the unit of llvm-xray's graphs.
func (g *Graph) value(s *Stats, statistic string) float64 {
	if statistic == "count" {
		return float64(s.Count)
	}
	return seconds(g.trace, s.Get(statistic))
}

func (g *Graph) label(s *Stats, statistic string) string {
	switch {
	case statistic == "count":
		return strconv.FormatUint(s.Count, 10)
	case statistic == None || s.Count == 0:
		return ""
	}
	return fmt.Sprintf("%e", g.value(s, statistic))
}

// colorer returns a function that gives the color attribute of one of all.
func colorer[K comparable](all map[K]*Stats, statistic string) func(*Stats) string {
	highest := math.SmallestNonzeroFloat64
	for _, s := range all {
		highest = max(highest, s.Get(statistic))
	}
	return func(s *Stats) string {
		if statistic == None {
			return ""
		}
		return fmt.Sprintf(` color="%s"`, orangeRed.at(math.Sqrt(s.Get(statistic)/highest)))
	}
}

// WriteDOT writes the graph for Graphviz, in llvm-xray's form. A function whose
// counts are partial has a dashed outline.
func (g *Graph) WriteDOT(w io.Writer, style GraphStyle) {
	edges, vertices := measure(g, func(id uint32) uint32 { return id })
	fmt.Fprintln(w, "digraph xray {")
	if style.VertexLabel != None {
		fmt.Fprintln(w, "node [shape=record];")
	}
	color := colorer(edges, style.EdgeColor)
	for _, e := range sortedEdges(edges) {
		fmt.Fprintf(w, "F%d -> F%d [label=\"%s\"%s];\n", e[0], e[1], g.label(edges[e], style.EdgeLabel), color(edges[e]))
	}
	color = colorer(vertices, style.VertexColor)
	for _, id := range slices.Sorted(maps.Keys(vertices)) {
		f, s := g.trace.Function(id), vertices[id]
		fmt.Fprintf(w, `F%d [label="%s"%s`, id, style.vertexLabel(f.Name, style.VertexLabel != None, g.label(s, style.VertexLabel)), color(s))
		if g.trace.Info != nil && f.File != "" {
			fmt.Fprintf(w, ` tooltip="%s"`, dotText(f.Name+" "+display.Position(f)))
		}
		if g.muted[id] || s.Incomplete > 0 {
			fmt.Fprint(w, " style=dashed")
		}
		fmt.Fprintln(w, "];")
	}
	fmt.Fprintln(w, "}")
}
