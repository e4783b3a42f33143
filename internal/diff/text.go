package diff

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/report"
)

// WriteText writes the report for people, within width columns unless that is 0.
// It shows top of the functions that got slower and fewer of the rest, or all if top is 0.
// It leaves errors to w, which is buffered.
func (r *Report) WriteText(w io.Writer, top, width int) {
	p := &printer{w: w, width: width}
	p.line("", "A  "+report.Window(r.before.trace), "   ")
	p.line("", "B  "+report.Window(r.after.trace), "   ")

	floor := 0.0
	if top > 0 {
		floor = r.floor()
	}
	isSmall := func(c change) bool { return math.Abs(c.Added) < floor }
	var slower, doubtful, faster []change
	for _, c := range r.changes {
		switch {
		case isSmall(c):
		case c.Added > 0 && c.Clear:
			slower = append(slower, c)
		case c.Added > 0:
			doubtful = append(doubtful, c)
		case c.Clear:
			faster = append(faster, c)
		}
	}
	slices.Reverse(faster)
	few := (top + 3) / 4
	if len(slower) == 0 {
		fmt.Fprintln(w)
		p.line("", "Nothing is clearly slower in B, of "+display.Plural(r.shared, "function")+" in both.", "")
	}
	p.changes("Slower in B, by the time that each change added", slower, top)
	p.changes("Slower by their medians, but muted, so counted in their callers", slices.DeleteFunc(slices.Clone(r.muted), isSmall), few)
	p.changes("Perhaps slower: the calls are too few or too uneven to tell", doubtful, few)
	p.changes("Faster in B", faster, few)
	p.lone("Only in B", r.fresh, few, floor)
	p.lone("Only in A", r.gone, few, floor)
}

// floor returns the time below which a row would only distract: a hundredth of the worst slowdown.
func (r *Report) floor() float64 {
	if len(r.changes) == 0 {
		return 0
	}
	worst := slices.IndexFunc(r.changes, func(c change) bool { return c.Clear && c.Added > 0 })
	return max(r.changes[max(worst, 0)].Added/100, 0)
}

type printer struct {
	w     io.Writer
	width int
}

func (p *printer) line(margin, text, indent string) {
	width := max(p.width-len(margin), min(p.width, 1))
	text = strings.ReplaceAll(display.Wrap(display.Safe(text), width, indent), "\n", "\n"+margin)
	fmt.Fprintln(p.w, margin+text)
}

// section writes a title, and returns how many of n rows to show under it.
func (p *printer) section(title string, n, top int) int {
	if top > 0 && n > top {
		title, n = fmt.Sprintf("%s (%d of %s)", title, top, display.Count(n)), top
	}
	if n > 0 {
		fmt.Fprintln(p.w)
		p.line("", title, "")
	}
	return n
}

func nanos(ns float64) string { return display.Seconds(ns / 1e9) }

func (p *printer) changes(title string, list []change, top int) {
	if list = list[:p.section(title, len(list), top)]; len(list) == 0 {
		return
	}
	table := display.Table{Columns: []display.Column{
		{Title: "added"}, {Title: "calls", Spare: 1}, {Title: "median"}, {Title: "99p", Spare: 3},
		{Title: "function", Name: true}, {Title: "where", Left: true, Spare: 2},
	}}
	for _, c := range list {
		added := nanos(c.Added)
		if c.Added > 0 {
			added = "+" + added
		}
		table.Add(added, display.Count(c.Before.Calls)+"→"+display.Count(c.After.Calls), nanos(c.Before.Median)+"→"+nanos(c.After.Median),
			nanos(c.Before.P99)+"→"+nanos(c.After.P99), c.Name, display.Position(c.Function))
	}
	lines := strings.Split(string(table.Append(nil, p.width)), "\n")
	fmt.Fprintln(p.w, lines[0])
	margin := strings.Repeat(" ", strings.Index(lines[0], "added")+len("added  "))
	for i, c := range list {
		if fmt.Fprintln(p.w, lines[i+1]); len(c.Causes) > 0 {
			p.line(margin, "↳ "+c.explain(), "  ")
		}
	}
}

// explain tells the main causes.
func (c *change) explain() string {
	var parts []string
	for i, cause := range c.Causes {
		if i > 0 && (i == 3 || cause.Added/c.Added < 0.2) {
			break
		}
		callee := display.ShortName(cause.Callee)
		var text string
		switch {
		case cause.Callee == "":
			text = c.explainSelf(cause)
		case cause.Before == 0:
			text = "now calls " + callee + howOften(cause.After)
		case cause.After == 0:
			text = "no longer calls " + callee
		default:
			text = fmt.Sprintf("calls %s %s → %s times a call", callee, rate(cause.Before), rate(cause.After))
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}

func (c *change) explainSelf(cause cause) string {
	text := "self time"
	if cause.Typical {
		text = "typical self time"
	}
	if cause.WithMuted {
		text += ", with muted callees,"
	}
	text += fmt.Sprintf(" %s → %s a call", nanos(cause.Before), nanos(cause.After))
	if c.Under != "" && !cause.Typical {
		text += ", mostly when called by " + display.ShortName(c.Under)
	}
	return text
}

func howOften(perCall float64) string {
	switch {
	case perCall < 0.5:
		return ", once in " + display.Plural(uint64(math.Round(1/perCall)), "call")
	case rate(perCall) == "1":
		return ""
	}
	return " " + rate(perCall) + " times a call"
}

func rate(v float64) string {
	if v >= 99.95 {
		return display.Count(uint64(math.Round(v)))
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func (p *printer) lone(title string, list []lone, top int, floor float64) {
	list = slices.DeleteFunc(slices.Clone(list), func(f lone) bool { return f.Total < floor })
	if list = list[:p.section(title, len(list), top)]; len(list) == 0 {
		return
	}
	table := display.Table{Columns: []display.Column{{Title: "total"}, {Title: "calls"}, {Title: "function", Name: true}, {Title: "where", Left: true, Spare: 1}}}
	for _, f := range list {
		table.Add(nanos(f.Total), display.Count(f.Calls), f.Name, display.Position(f.Function))
	}
	fmt.Fprintf(p.w, "%s", table.Append(nil, p.width))
}
