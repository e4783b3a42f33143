// Package functab reads a Go program's function table, the pclntab, which
// survives stripping. It knows the format of Go 1.20 to 1.27 for 64-bit,
// little-endian machines. Damage yields empty values, never a panic.
package functab

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"sort"
	"strings"
	"unsafe"
)

const (
	magic      = 0xfffffff1
	headerSize = 72
	funcSize   = 44 // the fixed part of the runtime's _func

	unsafePointTable = 0  // abi.PCDATA_UnsafePoint
	inlineIndexTable = 2  // abi.PCDATA_InlTreeIndex
	inlineTreeData   = 3  // abi.FUNCDATA_InlTree
	wrapperID        = 23 // abi.FuncIDWrapper in Go 1.26 and 1.27
	assemblyFlag     = 4  // abi.FuncFlagAsm
)

// Table is a function table. Its strings point into the bytes that it was made from.
type Table struct {
	count   int
	quantum uint32 // bytes per unit of the pc tables

	names, units, files, pcs, funcs []byte
}

// Parse reads the header of a pclntab.
func Parse(data []byte) (*Table, error) {
	if len(data) < headerSize || u32(data, 0) != magic || data[7] != 8 || data[6] != 1 && data[6] != 4 {
		return nil, errors.New("the function table has an unknown format")
	}
	t := &Table{quantum: uint32(data[6])}
	for i, part := range []*[]byte{&t.names, &t.units, &t.files, &t.pcs, &t.funcs} {
		at := binary.LittleEndian.Uint64(data[32+8*i:])
		if at > uint64(len(data)) {
			return nil, fmt.Errorf("part %d of the function table starts at %d, past its end at %d", i+1, at, len(data))
		}
		*part = data[at:]
	}
	count := binary.LittleEndian.Uint64(data[8:])
	if count >= uint64(len(t.funcs)/8) {
		return nil, fmt.Errorf("the function table claims %d functions in %d bytes", count, len(t.funcs))
	}
	t.count = int(count)
	for i := range t.count {
		if t.entry(i) > t.entry(i+1) {
			return nil, fmt.Errorf("function %d of the function table is out of order", i+1)
		}
	}
	return t, nil
}

// Len returns the number of functions.
func (t *Table) Len() int { return t.count }

// TextSize returns the offset at which the last function ends.
func (t *Table) TextSize() uint32 { return t.entry(t.count) }

func (t *Table) entry(i int) uint32 { return u32(t.funcs, 8*i) }

// Func returns function i. Functions are in order of address.
func (t *Table) Func(i int) Func {
	return Func{Entry: t.entry(i), End: t.entry(i + 1), table: t, at: int(u32(t.funcs, 8*i+4))}
}

// Starting returns the index of the function that starts at an offset in the text, or -1.
func (t *Table) Starting(offset uint32) int {
	if i := sort.Search(t.count, func(i int) bool { return t.entry(i) >= offset }); i < t.count && t.entry(i) == offset {
		return i
	}
	return -1
}

// Func is one function.
type Func struct {
	// Entry and End are offsets in the text. End is the next function's Entry,
	// so it includes padding.
	Entry, End uint32

	table *Table
	at    int
}

func (f Func) field(offset int) uint32 { return u32(f.table.funcs, f.at+offset) }

// Symbol returns the linker's name for f.
func (f Func) Symbol() string { return f.table.NameAt(f.field(4)) }

// NameAt returns the name at an offset in the table of names.
func (t *Table) NameAt(offset uint32) string { return text(t.names, offset) }

// Name returns f's name as tracebacks print it.
func (f Func) Name() string { return Printable(f.Symbol()) }

// Printable replaces the type arguments in a symbol with "...", as tracebacks do.
func Printable(symbol string) string {
	open, end := strings.IndexByte(symbol, '['), strings.LastIndexByte(symbol, ']')
	if open < 0 || end < open {
		return symbol
	}
	return symbol[:open] + "[...]" + symbol[end+1:]
}

// HasArguments reports whether f has any parameter or receiver, or results in memory.
func (f Func) HasArguments() bool { return int32(f.field(8)) > 0 }

// Line returns the line of f's func keyword.
func (f Func) Line() uint32 { return f.field(36) }

// IsWrapper reports whether the compiler made f to adapt a call to another function.
func (f Func) IsWrapper() bool { return uint8(f.field(40)) == wrapperID }

// IsAssembly reports whether f was written in assembly.
func (f Func) IsAssembly() bool { return f.field(40)>>8&assemblyFlag != 0 }

// File returns the source file that declares f.
func (f Func) File() string {
	// The first instructions may come from an inlined function in another file.
	var own uint32
	for inlined := f.data(inlineIndexTable); inlined.next() && inlined.value >= 0; {
		own = inlined.end
	}
	return f.FileAt(own)
}

// FileAt returns the source file of the instruction at an offset from Entry.
func (f Func) FileAt(offset uint32) string {
	file := f.values(f.field(20)).at(offset)
	if file < 0 {
		return ""
	}
	return text(f.table.files, u32(f.table.units, 4*(int(f.field(32))+int(file))))
}

// StackDepths yields how many bytes f has put on the stack: each value with the
// offset from Entry up to which it holds. The last offset is f's size.
func (f Func) StackDepths() iter.Seq2[uint32, int32] {
	return func(yield func(uint32, int32) bool) {
		for c := f.values(f.field(16)); c.next(); {
			if !yield(c.end, c.value) {
				return
			}
		}
	}
}

// SafePoint reports whether the compiler allows preemption at an offset from Entry.
func (f Func) SafePoint(offset uint32) bool { return f.data(unsafePointTable).at(offset) == -1 }

func (f Func) data(index int) cursor {
	var table uint32
	if f.field(28) > uint32(index) {
		table = f.field(funcSize + 4*index)
	}
	return f.values(table)
}

// InlineTree returns where f's list of inlined calls starts, counted from the
// symbol go:func.*, and how many it holds. Each takes 16 bytes, with the offset
// of the callee's name at byte 4.
func (f Func) InlineTree() (offset uint32, count int) {
	if f.field(40)>>24 <= inlineTreeData {
		return 0, 0
	}
	for inlined := f.data(inlineIndexTable); inlined.next(); {
		count = max(count, int(inlined.value)+1)
	}
	return f.field(funcSize + 4*int(f.field(28)&0xff) + 4*inlineTreeData), count
}

// A cursor decodes one of the pc tables: pairs of varints, the first a zigzag change
// of the value and the second the distance for which it holds.
type cursor struct {
	end   uint32 // the offset up to which value holds
	value int32

	data          []byte
	quantum, size uint32
}

func (f Func) values(table uint32) cursor {
	c := cursor{value: -1, quantum: f.table.quantum, size: f.End - f.Entry}
	if table != 0 && int64(table) < int64(len(f.table.pcs)) {
		c.data = f.table.pcs[table:]
	}
	return c
}

func (c *cursor) next() bool {
	change, n := binary.Uvarint(c.data)
	if n <= 0 || change == 0 && c.end != 0 {
		return false
	}
	distance, m := binary.Uvarint(c.data[n:])
	if m <= 0 || distance == 0 || distance > math.MaxUint32 || distance*uint64(c.quantum) > uint64(c.size-c.end) {
		return false
	}
	c.data, c.end = c.data[n+m:], c.end+uint32(distance)*c.quantum
	c.value += int32(change>>1) ^ -int32(change&1)
	return true
}

// at returns -1 where the table says nothing, as the runtime does.
func (c cursor) at(offset uint32) int32 {
	for c.next() {
		if c.end > offset {
			return c.value
		}
	}
	return -1
}

func u32(b []byte, at int) uint32 {
	if at < 0 || at > len(b)-4 {
		return 0
	}
	return binary.LittleEndian.Uint32(b[at:])
}

func text(b []byte, at uint32) string {
	if int64(at) >= int64(len(b)) {
		return ""
	}
	return unsafe.String(&b[at], max(bytes.IndexByte(b[at:], 0), 0))
}
