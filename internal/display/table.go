package display

import (
	"io"
	"strings"
)

// A Column is one column of a [Table].
type Column struct {
	Title string
	// Left aligns text to the left. Figures go to the right.
	Left bool
	// Name marks the column that is cut, by FitName, when all else has been tried.
	// Its cells may begin with spaces.
	Name bool
	// Spare, if above 0, lets the column go to make room: the highest first.
	Spare int
}

// A Table lays out rows in columns. It makes every cell [Safe], and leaves out
// a column whose cells are all empty.
type Table struct {
	Columns []Column
	rows    [][]string
}

// Add appends a row, with one cell for each column.
func (t *Table) Add(cells ...string) {
	for i := range cells {
		cells[i] = Safe(cells[i])
	}
	t.rows = append(t.rows, cells)
}

const (
	gutter = 2
	// A spare column stays if that leaves names wide enough: from fairName for the
	// one least to be spared, up to goodName.
	fairName, goodName = 18, 36
	leastName          = 12
	// With no limit, one very long name overflows rather than widen every row.
	widestName = 100
)

// Write prints the table within width columns, or at any width if that is 0.
func (t *Table) Write(w io.Writer, width int) error {
	_, err := w.Write(t.Append(nil, width))
	return err
}

// Append is like Write, but appends to b.
func (t *Table) Append(b []byte, width int) []byte {
	widths := t.layout(width)
	titles := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		titles[i] = c.Title
	}
	for _, row := range append([][]string{titles}, t.rows...) {
		owed := 0 // spaces are written only when text follows them
		for i, cell := range row {
			if widths[i] == 0 {
				continue
			}
			c := &t.Columns[i]
			if c.Name && width > 0 {
				name := strings.TrimLeft(cell, " ")
				indent := min(len(cell)-len(name), widths[i]/2)
				cell = cell[:indent] + FitName(name, widths[i]-indent)
			} else if width > 0 {
				cell = Fit(cell, widths[i])
			}
			padding := max(widths[i]-Width(cell), 0)
			if !c.Left && !c.Name {
				owed, padding = owed+padding, 0
			}
			for ; owed > 0 && cell != ""; owed-- {
				b = append(b, ' ')
			}
			b, owed = append(b, cell...), owed+padding+gutter
		}
		b = append(b, '\n')
	}
	return b
}

// layout returns each column's width, which is 0 if it is left out.
func (t *Table) layout(limit int) []int {
	widths := make([]int, len(t.Columns))
	total, name := -gutter, -1
	for i, c := range t.Columns {
		for _, row := range t.rows {
			widths[i] = max(widths[i], Width(row[i]))
		}
		if widths[i] == 0 {
			continue
		}
		if widths[i] = min(max(widths[i], Width(c.Title)), widestName); c.Name {
			name = i
		} else if c.Left && limit > 0 {
			widths[i] = min(widths[i], max(limit/5, Width(c.Title)))
		}
		total += widths[i] + gutter
	}
	if limit <= 0 {
		return widths
	}
	// over returns the excess width if names were cut to a length.
	over := func(length int) int {
		if name < 0 {
			return total - limit
		}
		return total - limit - max(widths[name]-length, 0)
	}
	for {
		spare := -1
		for i, c := range t.Columns {
			if c.Spare > 0 && widths[i] > 0 && (spare < 0 || c.Spare > t.Columns[spare].Spare) {
				spare = i
			}
		}
		if spare < 0 || over(min(fairName+6*(t.Columns[spare].Spare-1), goodName)) <= 0 {
			break
		}
		widths[spare], total = 0, total-widths[spare]-gutter
	}
	if name >= 0 && total > limit {
		widths[name] = max(widths[name]-(total-limit), min(widths[name], leastName))
	}
	return widths
}
