package display

import (
	"io"
	"slices"
	"strings"
)

// A Column is one column of a [Table].
type Column struct {
	Title string
	// Left aligns text to the left. Figures go to the right.
	Left bool
	// Name marks the column that is cut when all else has been tried.
	// Its cells may begin with spaces.
	Name bool
	// Spare, if above 0, lets the column go to make room: the highest first.
	Spare int
}

// A Cell is text that has been made [Safe] and measured. Keep one for text that
// stands in many rows.
type Cell struct {
	text  string
	width int
}

// NewCell returns the cell that shows s.
func NewCell(s string) Cell {
	if width, plain := plainWidth(s); plain {
		return Cell{s, width}
	}
	s = Safe(s)
	return Cell{s, Width(s)}
}

// A Table lays out rows in columns. It leaves out a column whose cells are all empty.
type Table struct {
	Columns []Column
	cells   []Cell // row after row, the titles first
	widths  []int  // scratch for layout
}

// Add appends a row, with a text for each column.
func (t *Table) Add(row ...string) {
	t.AddCells()
	for _, text := range row {
		t.cells = append(t.cells, NewCell(text))
	}
}

// AddCells is like Add, for cells that are made already.
func (t *Table) AddCells(row ...Cell) {
	for i := len(t.cells); i < len(t.Columns); i++ {
		t.cells = append(t.cells, NewCell(t.Columns[i].Title))
	}
	t.cells = append(t.cells, row...)
}

// Reset takes out all rows.
func (t *Table) Reset() { t.cells = t.cells[:min(len(t.cells), len(t.Columns))] }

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
	for row := range slices.Chunk(t.cells, len(t.Columns)) {
		owed := 0 // spaces are written only when text follows them
		for i, cell := range row {
			if widths[i] == 0 {
				continue
			}
			c := &t.Columns[i]
			if width > 0 {
				cell = c.fit(cell, widths[i])
			}
			padding := max(widths[i]-cell.width, 0)
			if !c.Left && !c.Name {
				owed, padding = owed+padding, 0
			}
			for ; owed > 0 && cell.text != ""; owed-- {
				b = append(b, ' ')
			}
			b, owed = append(b, cell.text...), owed+padding+gutter
		}
		b = append(b, '\n')
	}
	return b
}

// fit cuts a cell to a width. A name loses its import path first, and its
// indentation takes at most half.
func (c *Column) fit(cell Cell, width int) Cell {
	if !c.Name {
		if cell.width > width {
			return NewCell(Fit(cell.text, width))
		}
		return cell
	}
	name := strings.TrimLeft(cell.text, " ")
	indent := len(cell.text) - len(name)
	if cell.width <= width && indent <= width/2 {
		return cell
	}
	if indent = min(indent, width/2); Width(name) > width-indent {
		name = ShortName(name)
	}
	return NewCell(cell.text[:indent] + Fit(name, width-indent))
}

// layout returns each column's width, which is 0 if it is left out.
func (t *Table) layout(limit int) []int {
	t.widths = append(t.widths[:0], make([]int, len(t.Columns))...)
	widths := t.widths
	total, name := -gutter, -1
	for i, c := range t.Columns {
		for at := len(t.Columns) + i; at < len(t.cells); at += len(t.Columns) {
			widths[i] = max(widths[i], t.cells[at].width)
		}
		if widths[i] == 0 {
			continue
		}
		if widths[i] = min(max(widths[i], t.cells[i].width), widestName); c.Name {
			name = i
		} else if c.Left && limit > 0 {
			widths[i] = min(widths[i], max(limit/5, t.cells[i].width))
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
