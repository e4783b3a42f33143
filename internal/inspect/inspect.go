// Package inspect tells, from a Go executable alone, which of its functions the
// agent can trace. It runs the agent's own planner on a made-up address space.
package inspect

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/contrail/contrail/internal/functab"
	"github.com/contrail/contrail/internal/plan"
)

// A Function is the verdict on one function.
type Function struct {
	Name string
	File string // empty if it is not Compiled
	Line uint32
	// Compiled is false for a function that exists only inlined into others.
	Compiled bool
	Reason   plan.Reason
	// Inlined counts the places where it was inlined. Calls there leave no record.
	Inlined int
}

// Traceable reports whether calls of f that were not inlined can be traced.
func (f Function) Traceable() bool { return f.Compiled && f.Reason == plan.Traceable }

// Functions returns the binary's functions, by name.
func (b *Binary) Functions() []Function {
	program := b.Program
	if b.movable && ^uintptr(0)>>32 != 0 {
		usual := uint64(0x5555_0000_0000) // about where Linux loads it
		program.Base += uintptr(usual)
	}
	probes := plan.Probes{Entry: program.Base, Exit: program.Base, Leaf: program.Base, Inside: program.Base}
	planner := plan.NewPlanner(&program, probes, program.Preemption(), space{from: program.Base, size: uintptr(b.end)})
	counted := make(chan map[string]int, 1)
	go func() { counted <- b.inlined() }()
	list := make([]Function, 0, b.Table.Len()*5/4)
	compiled := make(map[string]bool, b.Table.Len())
	for i, v := range program.Survey() {
		f := b.Table.Func(i)
		if v.Reason == plan.Traceable {
			_, v.Reason = planner.Function(f, 1)
		}
		name := f.Name()
		compiled[name] = compiled[name] || v.Reason != plan.Wrapper
		list = append(list, Function{Name: name, File: f.File(), Line: f.Line(), Compiled: true, Reason: v.Reason})
	}
	inlined := <-counted
	for i := range list {
		list[i].Inlined = inlined[list[i].Name]
	}
	for name, count := range inlined {
		if !compiled[name] {
			list = append(list, Function{Name: name, Inlined: count})
		}
	}
	slices.SortFunc(list, func(a, b Function) int {
		if order := strings.Compare(a.Name, b.Name); order != 0 {
			return order
		}
		return cmp.Or(int(a.Reason)-int(b.Reason), int(a.Line)-int(b.Line), strings.Compare(a.File, b.File))
	})
	return list
}

// inlined counts, by name, the inlined calls in all functions but wrappers.
func (b *Binary) inlined() map[string]int {
	const entrySize = 16
	byOffset := map[uint32]int{}
	for i := range b.Table.Len() {
		f := b.Table.Func(i)
		offset, count := f.InlineTree()
		if f.IsWrapper() || int64(offset)+int64(count)*entrySize > int64(len(b.inlineTrees)) {
			continue
		}
		for entry := range slices.Chunk(b.inlineTrees[offset:][:count*entrySize], entrySize) {
			byOffset[binary.LittleEndian.Uint32(entry[4:])]++
		}
	}
	counts := map[string]int{}
	for offset, count := range byOffset {
		counts[functab.Printable(b.Table.NameAt(offset))] += count
	}
	return counts
}

// space is an address space that is free but for the program. Nobody reads the stubs.
type space struct{ from, size uintptr }

func (space) Write(uintptr, []byte) {}

func (s space) Reserve(addr uintptr) bool {
	const chunk = 1 << 20 // as the agent maps them
	return addr&^(chunk-1) >= s.from+s.size || addr|(chunk-1) < s.from
}
