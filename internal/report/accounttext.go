package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/trace"
)

// first returns the first top rows, or all if top is 0.
func first(rows []AccountRow, top int) []AccountRow {
	if top > 0 && top < len(rows) {
		return rows[:top]
	}
	return rows
}

// seconds converts ticks as llvm-xray does: not at all if their rate is unknown.
func seconds(t *trace.Trace, ticks float64) float64 {
	return ticks / float64(max(t.Header.Frequency, 1))
}

// WriteCSV writes the first top functions that have a complete call, or all if
// top is 0, in llvm-xray's columns.
func (a *Account) WriteCSV(w io.Writer, top int) {
	fmt.Fprintf(w, "%s\n", "funcid,count,min,median,90%ile,99%ile,max,sum,debug,function")
	timed := slices.DeleteFunc(slices.Clone(a.Rows), func(r AccountRow) bool { return r.Count == 0 })
	for _, r := range first(timed, top) {
		fmt.Fprintf(w, "%d,%d", r.ID, r.Count)
		for _, name := range []string{"min", "med", "90p", "99p", "max", "sum"} {
			fmt.Fprintf(w, ",%e", seconds(a.trace, r.Get(name)))
		}
		position := "(unknown)"
		if _, named := a.trace.Lookup(r.ID); named {
			position = fmt.Sprintf("%s:%d:%d", cmp.Or(display.FileName(r.File), "<invalid>"), r.Line, r.Column)
		}
		fmt.Fprintf(w, ",%s,%s\n", csvText(position), csvText(r.Name))
	}
}

// csvText quotes a field always, as llvm-xray does, and keeps a spreadsheet
// from taking it for a formula.
func csvText(s string) string {
	if s != "" && strings.Contains("=+-@", s[:1]) && !isAddress(s) {
		s = "'" + s
	}
	return `"` + strings.ReplaceAll(display.Safe(s), `"`, `""`) + `"`
}

// isAddress reports whether s stands for a function without a symbol, as "@(41ca40)" does.
func isAddress(s string) bool { return strings.TrimRight(s, "0123456789abcdef)") == "@(" }

// WriteText writes a table for people, within width columns unless that is 0.
// The column of the statistic named keep is never dropped.
func (a *Account) WriteText(w io.Writer, top, width int, keep string) error {
	rows := first(a.Rows, top)
	summary := fmt.Sprintf("%s of %s", display.Plural(a.Calls.Complete(), "complete call"), display.Plural(len(a.Rows), "function"))
	if len(rows) < len(a.Rows) {
		summary += fmt.Sprintf(" (%d shown)", len(rows))
	}
	if fmt.Fprintln(w, summary); len(rows) == 0 {
		return nil
	}
	table := display.Table{Columns: []display.Column{
		{Title: "id", Spare: 6}, {Title: "calls"}, {Title: "total"}, {Title: "self"},
		{Title: "min", Spare: 5}, {Title: "med", Spare: 1}, {Title: "90p", Spare: 4}, {Title: "99p", Spare: 1}, {Title: "max"},
		{Title: "incomplete", Spare: 3}, {Title: "function", Name: true}, {Title: "where", Left: true},
	}}
	for i := range table.Columns {
		if table.Columns[i].Title == keep {
			table.Columns[i].Spare = 0
		}
	}
	for _, r := range rows {
		cells := []string{strconv.Itoa(int(r.ID)), callCount(r.Count, r.Muted)}
		for _, name := range []string{"sum", "self", "min", "med", "90p", "99p", "max"} {
			cells = append(cells, timeCell(a.trace, r.Count, r.Get(name)))
		}
		table.Add(append(cells, countCell(r.Incomplete), r.Name, display.Position(r.Function))...)
	}
	fmt.Fprintln(w)
	return table.Write(w, width)
}

// callCount marks the count of a muted function as a lower bound.
func callCount(n uint64, muted bool) string {
	if muted {
		return "≥" + display.Count(n)
	}
	return display.Count(n)
}

func countCell(n uint64) string {
	if n == 0 {
		return ""
	}
	return display.Count(n)
}

func timeCell(t *trace.Trace, calls uint64, ticks float64) string {
	if calls == 0 {
		return "-"
	}
	return strings.TrimSuffix(display.Ticks(t, ticks), " ticks")
}
