package report

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/trace"
)

// shownDepth is the most rows of one stack. The middle of a deeper one is left out.
const shownDepth = 64

var rankingTitles = [rankings]string{bySelf: "by self time", byCalls: "by calls", byWait: "still open at the end, by time so far"}

// A stackPrinter writes rankings for people.
type stackPrinter struct {
	clock *trace.Trace // in whose ticks the times are
	width int

	table display.Table
	text  []byte
	// cells has the latest row printed at each depth, spelled out. Neighbours in a
	// ranking mostly share their outer rows.
	cells [shownDepth]spelledRow
}

type spelledRow struct {
	row   *stackRow
	cells [7]display.Cell
}

func newStackPrinter(clock *trace.Trace, width int) *stackPrinter {
	return &stackPrinter{clock: clock, width: width, table: display.Table{Columns: []display.Column{
		{Title: "lvl"}, {Title: "calls"}, {Title: "total"}, {Title: "self"}, {Title: "incomplete", Spare: 1},
		{Title: "function", Name: true}, {Title: "where", Left: true},
	}}}
}

// WriteText writes the rankings for people, within width columns unless that is
// 0. Times are in the ticks of clock.
func (t *TopStacks) WriteText(w io.Writer, clock *trace.Trace, width int) error {
	return newStackPrinter(clock, width).write(w, t)
}

func (p *stackPrinter) write(w io.Writer, t *TopStacks) error {
	if _, err := fmt.Fprintf(w, "Unique stacks: %s\n", display.Count(t.offered)); err != nil {
		return err
	}
	for i, title := range rankingTitles {
		list := &t.lists[i]
		if list.trim(t.Limit); len(list.stacks) > 0 {
			fmt.Fprintf(w, "\nTop %s %s:\n", display.Plural(len(list.stacks), "stack"), title)
		}
		for _, r := range list.stacks {
			p.table.Reset()
			p.addRows(r.stackRow, shownDepth/2)
			p.text = p.table.Append(p.appendHeading(p.text[:0], r, i), p.width)
			if _, err := w.Write(p.text); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *stackPrinter) appendHeading(b []byte, r rankedStack, ranking int) []byte {
	ticks, joint, calls := r.Self, " in ", display.Plural(r.Count, "call")
	if ranking == byWait {
		ticks, joint, calls = r.Waited, " so far in ", display.Plural(r.Parked, "open call")
	}
	b = append(append(append(append(b, '\n'), display.Ticks(p.clock, ticks)...), joint...), calls...)
	if !r.merged {
		b = strconv.AppendUint(append(append(append(b, ", "...), Owner(p.clock)...), ' '), r.goroutine, 10)
	}
	if r.source != "" {
		b = append(append(b, " of "...), r.source...)
	}
	return append(b, '\n')
}

// addRows adds a row to the table after its callers. Of those beyond the outer
// half, it shows no more than room, itself included.
func (p *stackPrinter) addRows(row *stackRow, room int) {
	switch {
	case room == 0 && row != row.outer:
		p.addRows(row.outer, 0)
		p.table.Add("", "", "", "", "", "… "+display.Plural(row.depth-row.outer.depth, "level"), "")
		return
	case row.caller != nil:
		p.addRows(row.caller, max(room-1, 0))
	}
	spelled := &p.cells[row.depth%shownDepth]
	if spelled.row != row {
		calls := callCount(row.Count, row.muted)
		if row.PathStats == (PathStats{}) { // a caller that the filter does not keep
			calls = "-"
		}
		cell := display.NewCell
		*spelled = spelledRow{row, [...]display.Cell{
			cell("#" + strconv.Itoa(row.depth)), cell(calls), cell(timeCell(p.clock, row.Count, row.Total)),
			cell(timeCell(p.clock, row.Count, row.Self)), cell(countCell(row.Incomplete)), row.name, row.where,
		}}
	}
	p.table.AddCells(spelled.cells[:]...)
}

// A goroutinePrinter ranks and prints the goroutines that one core meets.
type goroutinePrinter struct {
	*stackPrinter
	top   TopStacks
	out   bytes.Buffer
	texts []goroutineText
}

type goroutineText struct {
	index int // of the goroutine in its trace
	text  []byte
}

func (p *goroutinePrinter) print(profile *Profile) {
	p.top.reset()
	p.top.Offer(profile)
	start := p.out.Len()
	fmt.Fprintf(&p.out, "\n== %s %d ==\n", Owner(p.clock), profile.Goroutine.ID)
	_ = p.write(&p.out, &p.top) // a Buffer cannot fail
	p.texts = append(p.texts, goroutineText{profile.Goroutine.Index, p.out.Bytes()[start:]})
}

// WriteEachTop writes the rankings of each goroutine. It takes a few goroutines
// at a time, since the text of all can be far larger than the trace.
func WriteEachTop(w io.Writer, t *trace.Trace, f trace.Filter, limit, width int) (calls Coverage, _ error) {
	ids := slices.Sorted(slices.Values(f.Goroutines))
	for i := 0; len(f.Goroutines) == 0 && i < len(t.Goroutines); i++ {
		ids = append(ids, t.Goroutines[i].ID)
	}
	var printers []*goroutinePrinter
	for f.Goroutines = range slices.Chunk(slices.Compact(ids), 2048) {
		used := 0
		met := EachProfile(t, f, func() func(*Profile) {
			if used++; used > len(printers) {
				printers = append(printers, &goroutinePrinter{stackPrinter: newStackPrinter(t, width), top: TopStacks{Limit: limit, Frequency: t.Frequency()}})
			}
			return printers[used-1].print
		})
		calls.Add(&met)
		var texts []goroutineText
		for _, p := range printers {
			texts, p.texts = append(texts, p.texts...), p.texts[:0]
			p.out.Reset() // its bytes stay until the next walk
		}
		slices.SortFunc(texts, func(a, b goroutineText) int { return cmp.Compare(a.index, b.index) })
		for _, g := range texts {
			if _, err := w.Write(g.text); err != nil {
				return calls, err
			}
		}
	}
	return calls, nil
}
