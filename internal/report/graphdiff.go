package report

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
)

// Colors for what only one of two graphs has.
const (
	onlyBefore = "#FF0000"
	onlyAfter  = "#00FF00"
)

// A comparison is an edge or a vertex in two graphs. A side that lacks it is nil.
type comparison struct {
	graphs [2]*Graph
	stats  [2]*Stats
}

func compare[K comparable](graphs [2]*Graph, sides [2]map[K]*Stats) map[K]comparison {
	all := make(map[K]comparison)
	for _, side := range sides {
		for key := range side {
			all[key] = comparison{graphs, [2]*Stats{sides[0][key], sides[1][key]}}
		}
	}
	return all
}

// change returns after/before - 1, if both have the statistic.
func (c comparison) change(statistic string) (_ float64, ok bool) {
	if statistic == None || c.stats[0] == nil || c.stats[1] == nil || c.stats[0].Count == 0 || c.stats[1].Count == 0 {
		return 0, false
	}
	before, after := c.graphs[0].value(c.stats[0], statistic), c.graphs[1].value(c.stats[1], statistic)
	if before == after {
		return 0, true
	}
	return after/before - 1, true
}

func (c comparison) label(statistic string) string {
	if change, ok := c.change(statistic); ok {
		return fmt.Sprintf("%.2f%%", 100*change)
	}
	return ""
}

func (c comparison) color(statistic string) string {
	switch change, ok := c.change(statistic); {
	case c.stats[0] == nil:
		return onlyAfter
	case c.stats[1] == nil:
		return onlyBefore
	case ok:
		return pinkGreen.at((change + 1) / 2)
	}
	return "black"
}

// WriteDiffDOT writes for Graphviz, in llvm-xray's form, how one graph differs
// from another. Functions are matched by name.
func WriteDiffDOT(w io.Writer, before, after *Graph, style GraphStyle) {
	// A key is a name behind one byte, which keeps an empty name apart from the root.
	graphs, muted := [2]*Graph{before, after}, make(map[string]bool)
	var edgeSides [2]map[[2]string]*Stats
	var vertexSides [2]map[string]*Stats
	for i, g := range graphs {
		key := func(id uint32) string { return " " + g.trace.Function(id).Name }
		edgeSides[i], vertexSides[i] = measure(g, key)
		for id := range g.muted {
			muted[key(id)] = true
		}
	}
	edges, vertices := compare(graphs, edgeSides), compare(graphs, vertexSides)
	keys := slices.Sorted(maps.Keys(vertices))
	numbers, names := map[string]int{"": 0}, map[string]string{"": "F0"}
	for i, key := range keys {
		numbers[key], names[key] = i+1, dotText(key[1:])
	}

	fmt.Fprintln(w, "digraph xrayDiff {")
	if style.VertexLabel != None {
		fmt.Fprintln(w, "node [shape=record]")
	}
	for _, e := range sortedEdges(edges) {
		const widest = 100 // of a line, when something rose from next to nothing
		c := edges[e]
		change, _ := c.change(style.EdgeColor)
		fmt.Fprintf(w, "F%d -> F%d [tooltip=\"%s -> %s\" label=\"%s\" color=\"%s\" labelfontcolor=\"%[6]s\" penwidth=%.2[7]f]\n",
			numbers[e[0]], numbers[e[1]], names[e[0]], names[e[1]], c.label(style.EdgeLabel), c.color(style.EdgeColor), math.Min(max(change, 1), widest))
	}
	fmt.Fprintln(w, `F0 [label="F0"]`)
	for _, key := range keys {
		c := vertices[key]
		label := c.label(style.VertexLabel)
		fmt.Fprintf(w, `F%d [label="%s" color="%s"`, numbers[key], style.vertexLabel(key[1:], label != "", label), c.color(style.VertexColor))
		if muted[key] {
			fmt.Fprint(w, " style=dashed")
		}
		fmt.Fprintln(w, "]")
	}
	fmt.Fprintln(w, "}")
}
