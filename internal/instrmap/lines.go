package instrmap

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"slices"

	"github.com/contrail/contrail/trace"
)

// lineTables finds where functions begin in the source. It reads the line table
// of a compilation unit only when one of its functions is asked for.
type lineTables struct {
	file   *elf.File
	wanted map[uint64]string // has the addresses of all functions

	data  *dwarf.Data
	spans []unitSpan // by address
	read  map[*dwarf.Entry]bool
	found map[uint64]trace.Function
}

type unitSpan struct {
	low, high uint64
	unit      *dwarf.Entry
}

// position returns a function's file, line and column. Debugging information is
// a luxury: where it is missing or damaged, so is the position.
func (l *lineTables) position(address uint64) trace.Function {
	defer func() { _ = recover() }() // debug/dwarf does not promise to survive a crafted file
	if l.found == nil {
		l.found, l.read = make(map[uint64]trace.Function), make(map[*dwarf.Entry]bool)
		l.listUnits()
	}
	i, _ := slices.BinarySearchFunc(l.spans, address+1, func(s unitSpan, a uint64) int { return cmp.Compare(s.low, a) })
	if i > 0 && address < l.spans[i-1].high {
		l.readUnit(l.spans[i-1].unit)
	}
	return l.found[address]
}

func (l *lineTables) listUnits() {
	var err error
	if l.data, err = l.file.DWARF(); err != nil {
		return
	}
	for r := l.data.Reader(); ; r.SkipChildren() {
		unit, err := r.Next()
		if unit == nil || err != nil {
			break
		}
		ranges, _ := l.data.Ranges(unit)
		for _, span := range ranges {
			l.spans = append(l.spans, unitSpan{span[0], span[1], unit})
		}
	}
	slices.SortStableFunc(l.spans, func(a, b unitSpan) int { return cmp.Compare(a.low, b.low) })
}

func (l *lineTables) readUnit(unit *dwarf.Entry) {
	if l.read[unit] {
		return
	}
	l.read[unit] = true
	r, err := l.data.LineReader(unit)
	if r == nil || err != nil {
		return
	}
	for row := new(dwarf.LineEntry); r.Next(row) == nil; {
		if _, ok := l.wanted[row.Address]; ok && !row.EndSequence && row.File != nil {
			l.found[row.Address] = trace.Function{File: row.File.Name, Line: row.Line, Column: row.Column}
		}
	}
}
