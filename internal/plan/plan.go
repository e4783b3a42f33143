// Package plan decides which functions of a Go program may be patched, and works
// out the bytes: a jump at each entry and exit, and the stubs that they lead to.
// It changes nothing, so it serves a running program and a file alike.
//
// Three rules make a patch safe to apply and to remove at any moment:
//
//  1. A jump replaces one instruction, never two, since a thread may be stopped
//     between any two. No instruction starts in padding, for which the runtime
//     has no tables.
//  2. An instruction moves into a stub only if it cannot fault, since the panic
//     would come from an address that the runtime does not know.
//  3. No return address changes.
package plan

import (
	"strings"

	"github.com/contrail/contrail/internal/functab"
	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/records"
)

// A Program is the code to patch.
type Program struct {
	Table *functab.Table
	Text  []byte  // Table.TextSize() bytes
	Base  uintptr // the address of Text
	Arch  Arch
	// Pointer returns the address in an entry of a switch's table. Both it and the
	// entry's place are offsets from the text.
	Pointer func(at int64) int64
}

// Running returns the running program, whose text is at base.
func Running(table *functab.Table, base uintptr, arch Arch) Program {
	pointer := func(at int64) int64 { return int64(*raw.Word(base + uintptr(at))) - int64(base) }
	return Program{Table: table, Text: raw.Bytes(base, int(table.TextSize())), Base: base, Arch: arch, Pointer: pointer}
}

func (p *Program) code(f functab.Func) []byte { return p.Text[f.Entry:f.End] }

// Arch is what differs between processors: AMD64 or ARM64.
type Arch interface {
	// checked returns the offset just past a function's stack check, or 0.
	checked(f functab.Func, code []byte) int
	// calls yields at least the offset in the text of each direct callee.
	calls(f functab.Func, code []byte, yield func(target uint32))
	function(p *Planner, f functab.Func, entry, exit uint32) (Patch, Reason)
	// callHook runs the entry probe with word before f's only call of callee.
	callHook(p *Planner, f, callee functab.Func, word uint32) (Patch, Reason)
	// redirect sends calls of f to target.
	redirect(p *Planner, f functab.Func, target uintptr) (Patch, Reason)
	// load returns the bytes at Patch.Word that give the entry probe a word.
	load(word uint32) []byte
	faultSlot(sigpanicFrame int32) uintptr
}

// Probes are the addresses that stubs lead to; see logwriter.Probes.
type Probes struct{ Entry, Exit, Leaf, Inside uintptr }

// Preemption is how a leaf's stub yields. With no Address it never does.
type Preemption struct {
	Address uintptr // of runtime.asyncPreempt
	Stack   uintptr // the bytes that it needs
}

// Preemption finds that out as the runtime does, with some room for the stub.
func (p *Program) Preemption() Preemption {
	found, missing := p.Lookup("runtime.asyncPreempt", "runtime.asyncPreempt2", "runtime.xRegRestore")
	if missing != "" {
		return Preemption{}
	}
	return Preemption{p.Base + uintptr(found[0].Entry), uintptr(frameSize(found[0])+frameSize(found[1])+frameSize(found[2])) + 128}
}

// mayYield reports whether a signal could preempt f at an offset. The runtime
// refuses in its own code and in reflect's, also where that is inlined.
func (p *Planner) mayYield(f functab.Func, at int) bool {
	file := f.FileAt(uint32(at))
	return p.preemption.Address != 0 && f.SafePoint(uint32(at)) && denyFile(file, p.std) == Traceable && !strings.HasPrefix(file, p.std+"reflect/")
}

// A Site is bytes to write over the text.
type Site struct {
	At   uint32 // offset in the text
	Size uint8
	Code [jumpSize + maxPrefixes]byte
}

// Bytes returns what to write.
func (s *Site) Bytes() []byte { return s.Code[:s.Size] }

// A Patch is the sites of one function, which are applied and removed together.
// It is valid until the Planner's next call.
type Patch struct {
	Sites []Site
	// Word is where the entry stub holds its record, for SetWord; 0 if the first
	// argument may be gone by then.
	Word uintptr
}

// A Planner plans patches for one program and writes their stubs.
type Planner struct {
	*Program
	probes     Probes
	preemption Preemption
	std        string // see standardLibrary
	arena      arena
	sites      []Site
	argument   bool // see FunctionWithArgument
	// Functions that a leaf may call and still need no stack check.
	leafCallees map[uint32]bool
}

// NewPlanner returns a planner that puts its stubs in space.
func NewPlanner(p *Program, probes Probes, preemption Preemption, space Space) *Planner {
	std, _ := p.standardLibrary()
	return &Planner{Program: p, probes: probes, preemption: preemption, std: std, arena: newArena(space, p), leafCallees: map[uint32]bool{}}
}

// Function plans the probes that record calls of f under id. Survey must have passed f.
func (p *Planner) Function(f functab.Func, id uint32) (Patch, Reason) {
	return p.finish(p.Arch.function(p, f, word(records.Entry, id), word(records.Exit, id)))
}

// FunctionWithArgument is Function with the entry probe before all of f's work, so
// that Patch.Word is set. That leaves a leaf fewer sites, which may cost a page or fail.
func (p *Planner) FunctionWithArgument(f functab.Func, id uint32) (Patch, Reason) {
	p.argument = true
	defer func() { p.argument = false }()
	return p.Function(f, id)
}

// EntryHook plans a probe of the given kind at f's entry alone.
func (p *Planner) EntryHook(f functab.Func, kind records.FunctionKind) (Patch, Reason) {
	return p.finish(p.Arch.function(p, f, word(kind, 0), 0))
}

// CallHook plans a probe of the given kind just before f's only call of callee.
func (p *Planner) CallHook(f, callee functab.Func, kind records.FunctionKind) (Patch, Reason) {
	return p.finish(p.Arch.callHook(p, f, callee, word(kind, 0)))
}

// Redirect plans a patch that sends calls of f to the function at target, which
// has the same signature.
func (p *Planner) Redirect(f functab.Func, target uintptr) (Patch, Reason) {
	return p.finish(p.Arch.redirect(p, f, target))
}

// finish writes the stubs of a patch that has succeeded, and makes ready for the next.
func (p *Planner) finish(patch Patch, reason Reason) (Patch, Reason) {
	if reason == Traceable {
		p.arena.commit()
	}
	p.startOver()
	return patch, reason
}

func (p *Planner) startOver() {
	p.sites = p.sites[:0]
	p.arena.discard()
}

// SetWord makes the entry stub at Patch.Word write a record of another kind.
func (p *Planner) SetWord(at uintptr, kind records.FunctionKind, id uint32) {
	p.arena.space.Write(at, p.Arch.load(word(kind, id)))
}

// FaultSlot returns logwriter.Frames.FaultSlot, given runtime.sigpanic.
func (p *Program) FaultSlot(sigpanic functab.Func) uintptr {
	return p.Arch.faultSlot(frameSize(sigpanic))
}

func (p *Planner) addSite(at uint32, code []byte) {
	s := Site{At: at}
	s.Size = uint8(copy(s.Code[:], code))
	p.sites = append(p.sites, s)
}

// mayCall reports whether a function without a stack check may call target and
// still count as a leaf. The assembler makes the same exceptions.
func (p *Planner) mayCall(target uint32) bool {
	allowed, known := p.leafCallees[target]
	if !known {
		if i := p.Table.Starting(target); i >= 0 {
			switch p.Table.Func(i).Symbol() {
			case "runtime.panicBounds", "runtime.panicdivide", "runtime.panicshift":
				allowed = true
			}
		}
		p.leafCallees[target] = allowed
	}
	return allowed
}

func word(kind records.FunctionKind, id uint32) uint32 {
	return uint32(records.FunctionWord(kind, id, 0))
}

// measure returns f's size without its padding, and the most bytes that it puts on the stack.
func measure(f functab.Func) (size int, frame int32) {
	for end, depth := range f.StackDepths() {
		size, frame = int(end), max(frame, depth)
	}
	return size, frame
}

func frameSize(f functab.Func) int32 {
	_, frame := measure(f)
	return frame
}

func codeSize(f functab.Func) int {
	size, _ := measure(f)
	return size
}
