package slowest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/trace"
)

// A treeTable lays out one call's tree.
type treeTable struct {
	*printer
	display.Table
	call *call
	step string // one level of indentation
	// asides are the lines, such as events, that follow each row.
	asides [][]aside
}

type aside struct {
	level int
	text  string
}

func (p *printer) tree(c *call) {
	t := &treeTable{printer: p, call: c, step: "  ", Table: display.Table{Columns: []display.Column{
		{Title: "start", Spare: 1}, {Title: "total"}, {Title: "self"}, {Title: "median"}, {Title: "calls"},
		{Title: "function", Name: true}, {Title: "where", Left: true, Spare: 2},
	}}}
	if t.height(c.Tree, 0) > 6 {
		t.step = " "
	}
	var median *node
	if c.Median != nil && c.Median.place != c.place {
		median = c.Median.Tree
	}
	t.add(c.Tree, median, 0, median != nil)

	const margin = "    "
	lines := strings.Split(string(t.Append(nil, max(p.Width-len(margin), min(p.Width, 1)))), "\n")
	fmt.Fprintln(p.w, margin+lines[0])
	before, _, _ := strings.Cut(lines[0], "function")
	for i, asides := range t.asides {
		fmt.Fprintln(p.w, margin+lines[i+1])
		for _, a := range asides {
			p.line(margin+strings.Repeat(" ", len(before))+strings.Repeat(t.step, min(a.level, 16))+"• ", a.text)
		}
	}
}

func (t *treeTable) height(n *node, level int) int {
	height := level
	for _, child := range n.Children {
		if t.shows(child, t.call.Tree, level+1) {
			height = max(height, t.height(child, level+1))
		}
	}
	return height
}

func (t *treeTable) row(level int, start, total, self, median, calls, name, where string) {
	t.Add(start, total, self, median, calls, strings.Repeat(t.step, level)+name, where)
	t.asides = append(t.asides, nil)
}

func (t *treeTable) aside(level int, text string) {
	last := &t.asides[len(t.asides)-1]
	*last = append(*last, aside{level, text})
}

func (t *treeTable) add(n, median *node, level int, compared bool) {
	total, self, calls, usual := t.time(n.Total), t.time(n.Self), "", ""
	if n.Untimed == n.Calls {
		total, self = "?", "?"
	} else if n.Unfinished+n.Untimed > 0 {
		total, self = "≥"+total, "≥"+self
	}
	if median != nil {
		usual = t.time(median.Total)
	} else if compared {
		usual = "-"
	}
	if median != nil && median.Calls != n.Calls {
		calls = display.Count(median.Calls) + "→" + display.Count(n.Calls)
	} else if n.Calls > 1 {
		calls = display.Count(n.Calls)
	}
	t.row(level, "+"+t.time(n.Start-t.call.Start), total, self, usual, calls, t.name(n.Func)+t.marks(n), display.Position(t.trace.Function(n.Func)))
	if timed := n.Calls - n.Untimed; timed > 2 && !n.Recursive && n.Longest > n.Total/4*3 && n.Longest >= t.call.Tree.Total/10 {
		t.aside(level+1, "one of these took "+t.time(n.Longest))
	}
	t.events(n, level+1, "")

	var hidden []*node
	for _, child := range n.Children {
		if t.shows(child, t.call.Tree, level+1) {
			t.add(child, median.child(child.Func), level+1, compared)
		} else {
			hidden = append(hidden, child)
		}
	}
	t.addHidden(hidden, level+1)
}

// addHidden sums up the nodes that are too short to show, if the sum is not. Their events show anyway.
func (t *treeTable) addHidden(hidden []*node, level int) {
	var sum node
	for _, n := range hidden {
		sum.Total, sum.Calls = sum.Total+n.Total, sum.Calls+n.Calls
	}
	if len(hidden) > 0 && t.shows(&sum, t.call.Tree, 0) {
		t.row(level, "", t.time(sum.Total), "", "", display.Count(sum.Calls), "… "+display.Plural(len(hidden), "more function"), "")
	}
	t.hiddenEvents(hidden, level)
}

func (t *treeTable) hiddenEvents(hidden []*node, level int) {
	for _, n := range hidden {
		if len(n.Events) > 0 {
			t.events(n, level, " in "+t.name(n.Func))
		}
		t.hiddenEvents(n.Children, level)
	}
}

func (t *treeTable) marks(n *node) string {
	var marks []string
	mark := func(when bool, text string) {
		if when {
			marks = append(marks, text)
		}
	}
	mark(n.Recursive, "recursive")
	mark(n.Unfinished > 0, "open")
	mark(n.Unwound > 0, "unwound")
	mark(n.Untimed > 0, "incomplete")
	mark(t.muted[n.Func], "muted")
	if len(marks) == 0 {
		return ""
	}
	return " [" + strings.Join(marks, ", ") + "]"
}

func (t *treeTable) events(n *node, level int, suffix string) {
	if len(n.Args) > 0 && suffix == "" {
		t.aside(level, fmt.Sprintf("first argument %d (%#[1]x)", n.Args[0]))
	}
	shown, more := 0, n.MoreEvents
	for _, e := range n.Events {
		text := display.Fit(strings.TrimSuffix(display.EventName(e)+": "+e.Data, ": "), widestValue)
		switch isTag := e.Kind == trace.EventTag; {
		case isTag && n == t.call.Tree && slices.Contains(t.call.Tags, trace.Tag{Key: e.Name, Value: e.Data}): // it stands in the heading
			continue
		case shown == shownEvents && t.Share > 0:
			more++
			continue
		case isTag:
			text = spellTag(e.Name, e.Data)
		}
		shown++
		t.aside(level, fmt.Sprintf("%s (+%s%s)", text, t.time(e.Time-min(e.Time, t.call.Start)), suffix))
	}
	if more > 0 {
		t.aside(level, "and "+display.Count(more)+" more"+suffix)
	}
}
