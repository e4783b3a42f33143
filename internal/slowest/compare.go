package slowest

import (
	"cmp"
	"math"
	"slices"
)

// A Kind is a way in which a call can differ from the median one.
type Kind string

// The kinds of difference.
const (
	New     Kind = "new"     // the median call did not take this path
	More    Kind = "more"    // the function was called more often
	Slower  Kind = "slower"  // it took longer in its own code, or waiting
	Skipped Kind = "skipped" // only the median call took this path
	Fewer   Kind = "fewer"
	Faster  Kind = "faster"
)

// A Difference is a share of the gap between a call and the median one. No two
// cover the same time, and together they make up the whole gap.
type Difference struct {
	Kind Kind
	// Extra is the ticks that it added. It is negative for the last three kinds.
	Extra float64
	// Path leads from the call's function to the one that differs.
	Path []uint32
	// Node and Median are that path in each call. One of them may be nil.
	Node, Median *Node
}

// Differences returns those that make up at least a share of the gap, largest first.
func (c *Call) Differences(share float64) []Difference {
	if c.Median == nil || c.place == c.Median.place {
		return nil
	}
	// Where the two calls are about as long, what is left of the gap is noise.
	gap := max(math.Abs(excess(c.Tree.Total, c.Median.Tree.Total)), float64(c.Tree.Total)/4)
	w := comparison{least: max(share*gap, 1)}
	w.compare(c.Tree, c.Median.Tree)
	slices.SortStableFunc(w.found, func(a, b Difference) int { return cmp.Compare(math.Abs(b.Extra), math.Abs(a.Extra)) })
	return w.found
}

func excess(a, b uint64) float64 { return float64(a) - float64(b) }

type comparison struct {
	least float64
	path  []uint32
	found []Difference
}

func (w *comparison) compare(n, median *Node) {
	w.path = append(w.path, cmp.Or(n, median).Func)
	defer func() { w.path = w.path[:len(w.path)-1] }()
	note := func(up, down Kind, extra float64) {
		if extra < 0 {
			up = down
		}
		if math.Abs(extra) >= w.least {
			w.found = append(w.found, Difference{up, extra, slices.Clone(w.path), n, median})
		}
	}
	switch {
	case median == nil:
		note(New, Skipped, float64(n.Total))
	case n == nil:
		note(New, Skipped, -float64(median.Total))
	case countExplains(n, median):
		note(More, Fewer, excess(n.Total, median.Total))
	default:
		note(Slower, Faster, excess(n.Self, median.Self))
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
func countExplains(n, median *Node) bool {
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
func (n *Node) hottest() *Node {
	best := n
	for _, child := range n.Children {
		if h := child.hottest(); h.Self > best.Self {
			best = h
		}
	}
	return best
}
