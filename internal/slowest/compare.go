package slowest

import (
	"cmp"
	"math"
	"slices"
)

// A kind is a way in which a call can differ from the median one.
type kind string

// The last three are the opposites of the first three.
const (
	kindNew     kind = "new"     // the median call did not take this path
	kindMore    kind = "more"    // the function was called more often
	kindSlower  kind = "slower"  // it took longer in its own code, or waiting
	kindSkipped kind = "skipped" // only the median call took this path
	kindFewer   kind = "fewer"
	kindFaster  kind = "faster"
)

// A difference is a share of the gap between a call and the median one. No two
// cover the same time, and together they make up the whole gap.
type difference struct {
	Kind kind
	// Extra is the ticks that it added. It is negative for the last three kinds.
	Extra float64
	// Path leads from the call's function to the one that differs.
	Path []uint32
	// Node and Median are that path in each call. One of them may be nil.
	Node, Median *node
}

// differences returns those that make up at least a share of the gap, largest first.
func (c *call) differences(share float64) []difference {
	if c.Median == nil || c.place == c.Median.place {
		return nil
	}
	// Where the two calls are about as long, what is left of the gap is noise.
	gap := max(math.Abs(excess(c.Tree.Total, c.Median.Tree.Total)), float64(c.Tree.Total)/4)
	w := comparison{least: max(share*gap, 1)}
	w.compare(c.Tree, c.Median.Tree)
	slices.SortStableFunc(w.found, func(a, b difference) int { return cmp.Compare(math.Abs(b.Extra), math.Abs(a.Extra)) })
	return w.found
}

func excess(a, b uint64) float64 { return float64(a) - float64(b) }

type comparison struct {
	least float64
	path  []uint32
	found []difference
}

func (w *comparison) compare(n, median *node) {
	w.path = append(w.path, cmp.Or(n, median).Func)
	defer func() { w.path = w.path[:len(w.path)-1] }()
	note := func(up, down kind, extra float64) {
		if extra < 0 {
			up = down
		}
		if math.Abs(extra) >= w.least {
			w.found = append(w.found, difference{up, extra, slices.Clone(w.path), n, median})
		}
	}
	switch {
	case median == nil:
		note(kindNew, kindSkipped, float64(n.Total))
	case n == nil:
		note(kindNew, kindSkipped, -float64(median.Total))
	case countExplains(n, median):
		note(kindMore, kindFewer, excess(n.Total, median.Total))
	default:
		note(kindSlower, kindFaster, excess(n.Self, median.Self))
		for _, child := range n.Children {
			w.compare(child, median.child(child.Func))
		}
		for _, child := range median.Children {
			if n.child(child.Func) == nil {
				w.compare(nil, child)
			}
		}
	}
}

// countExplains reports whether the change in a node's time is more a matter of
// how many calls it has than of how long each took.
func countExplains(n, median *node) bool {
	if n.Total == 0 || median.Total == 0 || n.Calls == median.Calls {
		return false
	}
	byTime := math.Log(float64(n.Total) / float64(median.Total))
	byCount := math.Log(float64(n.Calls) / float64(median.Calls))
	// One long call among many is the cause, however many they are.
	oneStandsOut := !n.Recursive && n.Longest > n.Total/2 && n.Longest > median.Total*2
	return byTime*byCount > 0 && math.Abs(byCount) >= math.Abs(byTime)/2 && !oneStandsOut
}

// hottest returns the node with the most self time, among n and all below it.
func (n *node) hottest() *node {
	best := n
	for _, child := range n.Children {
		if h := child.hottest(); h.Self > best.Self {
			best = h
		}
	}
	return best
}
