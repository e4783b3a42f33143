package plan

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/contrail/contrail/internal/functab"
)

// AMD64 plans for x86-64.
//
// A jump takes five bytes, and most instructions are shorter. The jump's last
// bytes are then the first bytes of what follows, unchanged, and they fix the
// high bytes of its distance: the stub must stand in the window that they spell.
// The instructions that make and drop a frame take four bytes or more, which
// leaves a window of 16 MiB. Functions without them are in x86leaf.go.
type AMD64 struct {
	// Reused from one function to the next.
	draft []byte // the function as patched so far
	stub  stub
	insts []instruction
	steps []step
}

// A step is an entry of a function's table of stack depths.
type step struct {
	end   int
	depth int32
}

const (
	opPushBP = 0x55
	opPopBP  = 0x5d
	opRet    = 0xc3
	opCall   = 0xe8
	opJump   = 0xe9
	opInt3   = 0xcc
	opPrefix = 0x48 // a REX prefix, which means nothing to a jump or call

	jumpSize    = 5
	maxPrefixes = 2
)

// stackCheck finds CMPQ SP or R12 with 16(R14), and the JLS that leads from it to
// morestack. It returns the offsets of the comparison, of the end of the jump and
// of the jump's target, or zeros.
func stackCheck(code []byte) (compare, end, target int) {
	at := 1
	if len(code) < 4 || string(code[1:4]) != "\x3b\x66\x10" {
		at = bytes.Index(code[:min(len(code), 48)], []byte{0x3b, 0x66, 0x10})
	}
	if at < 1 || code[at-1] != 0x49 && code[at-1] != 0x4d {
		return 0, 0, 0
	}
	switch jump := code[at+3:]; {
	case len(jump) > 2 && jump[0] == 0x76:
		end = at + 5
		target = end + int(int8(jump[1]))
	case len(jump) > 6 && jump[0] == 0x0f && jump[1] == 0x86:
		end = at + 9
		target = end + int(int32(binary.LittleEndian.Uint32(jump[2:])))
	}
	if end == 0 || target <= end || target >= len(code) {
		return 0, 0, 0
	}
	return at - 1, end, target
}

// checked holds the bytes against the table of stack depths, so that a constant
// that looks like a stack check is not taken for one.
func (*AMD64) checked(f functab.Func, code []byte) int {
	_, end, _ := stackCheck(code)
	if end == 0 {
		return 0
	}
	for pushed := range f.StackDepths() {
		if int(pushed) == end+1 && code[end] == opPushBP {
			return end
		}
		break
	}
	return 0
}

func (*AMD64) calls(f functab.Func, code []byte, yield func(uint32)) {
	for at := 0; at+5 <= len(code); at++ {
		if code[at] == opCall {
			yield(f.Entry + uint32(at) + 5 + binary.LittleEndian.Uint32(code[at+1:]))
		}
	}
}

func (*AMD64) load(word uint32) []byte { return binary.LittleEndian.AppendUint32(nil, word) }

// faultSlot skips the saved frame pointer and the faulting address.
func (*AMD64) faultSlot(int32) uintptr { return 16 }

// x86 is the planning of one function.
type x86 struct {
	*AMD64
	p           *Planner
	f           functab.Func
	code        []byte
	addr        int64
	size        int // without padding
	frame       int32
	entry, exit uint32
	frozen      int  // where the first planned jump starts: it relies on the bytes from here on
	tame        int  // how many attempts have failed; see leaf
	loops       bool // it jumps back; known after decodeAll
	patch       Patch
}

func (a *AMD64) begin(p *Planner, f functab.Func, entry, exit uint32) x86 {
	x := x86{AMD64: a, p: p, f: f, code: p.code(f), addr: int64(p.Base) + int64(f.Entry), entry: entry, exit: exit}
	a.steps = a.steps[:0]
	for end, depth := range f.StackDepths() {
		a.steps = append(a.steps, step{int(end), depth})
		x.size, x.frame = int(end), max(x.frame, depth)
	}
	a.draft, x.frozen = a.draft[:0], x.size
	return x
}

func (x *x86) result(reason Reason) (Patch, Reason) {
	x.patch.Sites = x.p.sites
	return x.patch, reason
}

func (a *AMD64) function(p *Planner, f functab.Func, entry, exit uint32) (Patch, Reason) {
	x := a.begin(p, f, entry, exit)
	checked := a.checked(f, x.code) != 0
	if checked && x.withoutG() {
		return Patch{}, UnknownShape
	}
	if frame := x.frame - 8; checked && (frame > 0 || exit == 0) {
		return x.result(x.framed(frame))
	}
	return x.result(x.leaf(checked))
}

// withoutG reports whether the function loads g into R14 itself, as one with the
// old calling convention does; R14 need not be g at its exits. The ones that cgo
// makes are safe, since they call only Go.
func (x *x86) withoutG() bool {
	compare, _, _ := stackCheck(x.code)
	// MOVQ from FS, at a constant offset or at one in R14.
	if !bytes.Contains(x.code[:compare], []byte{0x64, 0x4c, 0x8b}) && !bytes.Contains(x.code[:compare], []byte{0x64, 0x4d, 0x8b}) {
		return false
	}
	return !strings.Contains(x.f.Symbol(), "._Cfunc_") && !strings.Contains(x.f.Symbol(), "._C2func_")
}

// framed patches a function with a stack check and locals. The table of stack
// depths points at each instruction that drops the frame, so nothing is decoded.
func (x *x86) framed(frame int32) Reason {
	drop := []byte{0x48, 0x81, 0xc4, byte(frame), byte(frame >> 8), byte(frame >> 16), byte(frame >> 24)} // ADDQ $frame, SP
	if frame < 128 {
		drop = []byte{0x48, 0x83, 0xc4, byte(frame)}
	} else if frame == 128 {
		drop = []byte{0x48, 0x83, 0xec, 0x80} // SUBQ $-128, SP
	}
	var shared int64 // all exits can use one stub, if it is in their windows
	at, before := 0, int32(0)
	for _, step := range x.steps {
		switch end, depth := step.end, step.depth; {
		case x.exit == 0:
		case depth != 0 && depth != 8 && depth != frame+8:
			return UnknownShape
		case before == frame+8 && depth == 0 && end != x.size:
			return UnknownShape // only the call of morestack, at the end, has no frame without dropping it
		case before == frame+8 && depth == 8:
			site := at - len(drop)
			if site < 0 || !bytes.Equal(x.code[site:at], drop) || !returns(x.code[at:x.size]) {
				return UnknownShape
			}
			if w, _ := x.window(site, len(drop), 0); shared == 0 || len(drop) < 5 && (shared < w.lo || shared > w.hi) {
				s := x.stub.reset().raw(drop...).raw(opPopBP).leave(x.p, x.exit)
				if shared = x.p.place(s, w, x.addr, true); shared == 0 {
					return NoRoom
				}
			}
			x.jump(site, 0, opJump, shared)
		}
		at, before = step.end, step.depth
	}
	return x.checkedEntry()
}

// returns reports whether code is POPQ BP and RET, with only alignment between.
func returns(code []byte) bool {
	if len(code) < 2 || code[0] != opPopBP {
		return false
	}
	for code = code[1:]; len(code) > 0 && code[0] != opRet; {
		in, ok := decode(code, 0)
		if !ok || !in.nop {
			return false
		}
		code = code[in.size:]
	}
	return len(code) > 0
}

// checkedEntry replaces the comparison of the stack check. The stub repeats the
// check and records only if it passes, since morestack restarts the function.
func (x *x86) checkedEntry() Reason {
	compare, end, target := stackCheck(x.code)
	s := x.stub.reset().raw(x.code[compare:compare+4]...).to(x.addr+int64(target), 0x0f, 0x86)
	s.enter(x.p, x.entry).to(x.addr+int64(end), opJump)
	w, _ := x.window(compare, 4, 0)
	addr := x.p.place(s, w, x.addr, true)
	if addr == 0 {
		return NoRoom
	}
	x.patch.Word = uintptr(addr) + uintptr(s.word)
	x.jump(compare, 0, opJump, addr)
	return Traceable
}

// anywhere is the window of a jump that has all five bytes to itself.
func (x *x86) anywhere() window { return window{x.addr + 0x10<<24, x.addr + 0x20<<24} }

// current returns the function's bytes with the jumps planned so far.
func (x *x86) current() []byte {
	if len(x.draft) == 0 {
		return x.code
	}
	return x.draft
}

// window returns where a jump can lead that starts, after some prefixes, at an
// instruction of the given size. It returns how many bytes of the distance are
// free, or -1 if the jump would overlap the next function.
func (x *x86) window(at, size, prefixes int) (w window, free int) {
	end := at + prefixes + jumpSize
	if end > len(x.current()) {
		return window{1, 0}, -1
	}
	if free = min(size-prefixes-1, 4); free == 4 || at+size == x.size {
		return x.anywhere(), 4
	}
	fixed := int32(binary.LittleEndian.Uint32(x.current()[end-4:])) &^ (1<<(8*free) - 1)
	lo := x.addr + int64(end) + int64(fixed)
	return window{lo, lo + 1<<(8*free) - 1}, free
}

// jump plans a jump or call at an offset.
func (x *x86) jump(at, prefixes int, op byte, target int64) {
	room := [maxPrefixes + jumpSize]byte{opPrefix, opPrefix}
	code := binary.LittleEndian.AppendUint32(append(room[:prefixes], op), uint32(target-(x.addr+int64(at+prefixes+jumpSize))))
	if len(x.draft) > 0 {
		copy(x.draft[at:], code)
	}
	x.frozen = min(x.frozen, at)
	x.p.addSite(x.f.Entry+uint32(at), code)
}

func (a *AMD64) callHook(p *Planner, f, callee functab.Func, word uint32) (Patch, Reason) {
	x := a.begin(p, f, word, 0)
	if !x.decodeAll() {
		return Patch{}, UnknownShape
	}
	target := int(callee.Entry) - int(f.Entry)
	for _, in := range x.insts {
		if in.class == call && in.target == target {
			addr := p.place(x.stub.reset().enter(p, word).to(x.addr+int64(target), opJump), x.anywhere(), x.addr, true)
			if addr == 0 {
				return Patch{}, NoRoom
			}
			x.jump(in.at, 0, opCall, addr)
		}
	}
	if len(p.sites) != 1 {
		return Patch{}, UnknownShape
	}
	return x.result(Traceable)
}

func (a *AMD64) redirect(p *Planner, f functab.Func, target uintptr) (Patch, Reason) {
	x := a.begin(p, f, 0, 0)
	if a.checked(f, x.code) == 0 {
		return Patch{}, UnknownShape
	}
	compare, _, _ := stackCheck(x.code)
	w, _ := x.window(compare, 4, 0)
	addr := p.place(x.stub.reset().to(int64(target), opJump), w, x.addr, true)
	if addr == 0 {
		return Patch{}, NoRoom
	}
	x.jump(compare, 0, opJump, addr)
	return x.result(Traceable)
}
