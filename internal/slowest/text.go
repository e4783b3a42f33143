package slowest

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

// Style says how much of each call to show.
type Style struct {
	// Width is the columns to fit text in, or 0 for any number.
	Width int
	// Share hides the nodes that took less than this part of their call, and MinTicks those that took less than that.
	Share    float64
	MinTicks uint64
	// Depth hides the nodes more than this far below the call, unless it is 0.
	Depth int
}

func (s Style) shows(n, root *node, level int) bool {
	// A call that lacks one end may have taken any time.
	long := n.Untimed > 0 || n.Total >= s.MinTicks && float64(n.Total) >= s.Share*float64(root.Total)
	return long && (s.Depth == 0 || level <= s.Depth)
}

// How much the text says of one call.
const (
	differenceShare  = 0.05
	shownDifferences = 4
	shownCallers     = 3
	shownEvents      = 8 // of one node
	shownTags        = 12
	widestValue      = 200
)

// WriteText writes the calls for people. It leaves errors to w, which is buffered.
func (r *Result) WriteText(w io.Writer, style Style) {
	p := &printer{Result: r, Style: style, w: w}
	var summed []uint32
	for _, c := range r.Calls {
		if !slices.Contains(summed, c.Func) {
			summed = append(summed, c.Func)
			p.summary(c.Stats)
		}
	}
	if others := len(r.Functions) - len(summed); others > 0 {
		p.line("", "The pattern fits "+display.Plural(others, "other function")+" too.")
	}
	for i, c := range r.Calls {
		fmt.Fprintln(w)
		p.muted = r.mutedDuring(c)
		p.heading(i+1, c)
		p.differences(c)
		if len(p.muted) > 0 {
			p.line("    muted ", display.Plural(len(p.muted), "function")+" at the time; self time includes calls to them")
		}
		fmt.Fprintln(w)
		p.tree(c)
	}
}

type printer struct {
	*Result
	Style
	w     io.Writer
	muted map[uint32]bool // during the call being printed
}

// line writes text after a label, and lines up what it wraps.
func (p *printer) line(label, text string) {
	indent := strings.Repeat(" ", cmp.Or(display.Width(label), 2))
	// Wrap would break at the label's spaces, so something as wide stands in for it.
	stand := strings.Repeat("_", display.Width(label))
	fmt.Fprintln(p.w, label+display.Wrap(stand+display.Safe(text), p.Width, indent)[len(stand):])
}

func (p *printer) time(ticks uint64) string { return display.Ticks(p.trace, ticks) }
func (p *printer) name(id uint32) string    { return display.ShortName(p.trace.Function(id).Name) }

func (p *printer) summary(f *report.AccountRow) {
	text := f.Name + ": " + display.Plural(f.Count, "complete call")
	if f.Count > 1 {
		text += fmt.Sprintf(", median %s, 90p %s, 99p %s, max %s", p.time(f.Median), p.time(f.P90), p.time(f.P99), p.time(f.Max))
	}
	p.line("", text)
}

func (p *printer) heading(rank int, c *call) {
	text := fmt.Sprintf("%s took %s", p.name(c.Func), p.time(c.ticks()))
	switch c.State {
	case trace.Running:
		text = fmt.Sprintf("%s had not ended after %s", p.name(c.Func), p.time(c.ticks()))
	case trace.Unwound:
		text += " and ended in a panic or Goexit"
	case trace.Partial:
		text += ", some of it in a part that is missing"
	}
	switch m := c.Median; {
	case m == nil || c.Stats.Count == 1 && m.place == c.place:
	case m.place == c.place:
		text += ", and is the median call"
	case m.ticks() > 0:
		text += ", " + times(float64(c.ticks())/float64(m.ticks())) + " the median"
	}
	if p.isTrigger(c.place) {
		text += "; it set off this snapshot"
	}
	p.line(fmt.Sprintf("%-4s", "#"+strconv.Itoa(rank)+" "), text)

	at := p.time(c.Start-min(c.Start, p.trace.Start)) + " into the window"
	if wall, ok := p.trace.Time(c.Start); ok {
		at = wall.Format("2006-01-02 15:04:05.000000 MST")
	}
	p.line("    at    ", fmt.Sprintf("%s, in %s %d", at, report.Owner(p.trace), c.Goroutine.ID))
	var callers []string
	for i := len(c.Callers) - 1; i >= 0 && len(callers) < shownCallers; i-- {
		callers = append(callers, p.name(c.Callers[i]))
	}
	if more := len(c.Callers) - len(callers); more > 0 {
		callers = append(callers, display.Count(more)+" more")
	}
	if len(callers) > 0 {
		p.line("    from  ", strings.Join(callers, " ← "))
	}
	var tags []string
	inherited := slices.Clone(c.Inherited)
	slices.Reverse(inherited) // the nearest caller's say most, should some not fit
	for _, tag := range slices.Concat(c.Tags, inherited) {
		tags = append(tags, spellTag(tag.Key, tag.Value))
	}
	if len(tags) > shownTags {
		tags = append(tags[:shownTags], "and "+display.Count(len(tags)-shownTags)+" more")
	}
	if len(tags) > 0 {
		p.line("    tags  ", strings.Join(tags, " "))
	}
}

func spellTag(key, value string) string {
	if value == "" || strings.ContainsAny(value, ` "`) {
		value = strconv.QuoteToGraphic(value)
	}
	return key + "=" + display.Fit(value, widestValue)
}

func times(ratio float64) string {
	if ratio > 0.95 && ratio < 1.05 {
		return "about"
	}
	if ratio < 9.95 {
		return strconv.FormatFloat(ratio, 'g', 2, 64) + "×"
	}
	return display.Count(uint64(math.Round(ratio))) + "×"
}

func (p *printer) differences(c *call) {
	list, label := c.differences(differenceShare), "    why   "
	list = list[:min(len(list), shownDifferences)]
	amounts, width := make([]string, len(list)), 0
	for i, d := range list {
		if amounts[i] = display.Ticks(p.trace, d.Extra); d.Extra > 0 {
			amounts[i] = "+" + amounts[i]
		}
		width = max(width, display.Width(amounts[i]))
	}
	for i, d := range list {
		p.line(fmt.Sprintf("%s%*s  ", label, width, amounts[i]), p.explain(d, p.mutedDuring(c.Median)))
		label = strings.Repeat(" ", len(label))
	}
}

func (p *printer) explain(d difference, mutedInMedian map[uint32]bool) string {
	id := d.Path[len(d.Path)-1]
	name, caller := p.name(id), p.name(d.Path[max(len(d.Path)-2, 0)])
	var text string
	switch d.Kind {
	case kindNew:
		text = fmt.Sprintf("%s called %s%s, which the median call did not", caller, name, howOften(d.Node.Calls))
	case kindSkipped:
		text = fmt.Sprintf("%s did not call %s, which the median call did", caller, name)
	case kindMore, kindFewer:
		text = fmt.Sprintf("%s called %s %s, against %s in the median call", caller, name, display.Plural(d.Node.Calls, "time"), display.Count(d.Median.Calls))
	case kindSlower, kindFaster:
		if len(d.Path) > 1 {
			name += ", called by " + caller + ","
		}
		text = fmt.Sprintf("%s took %s itself, against %s in the median call", name, p.time(d.Node.Self), p.time(d.Median.Self))
	}
	if d.Kind == kindNew || d.Kind == kindMore {
		if hot := d.Node.hottest(); hot != d.Node && hot.Self > d.Node.Total/2 {
			text += "; most of that is in " + p.name(hot.Func)
		}
	}
	switch {
	case p.muted[id]:
		text += " (uncertain: " + p.name(id) + " was muted during this call)"
	case mutedInMedian[id]:
		text += " (uncertain: " + p.name(id) + " was muted during the median call)"
	}
	return text
}

func howOften(calls uint64) string {
	if calls == 1 {
		return ""
	}
	return " " + display.Plural(calls, "time")
}
