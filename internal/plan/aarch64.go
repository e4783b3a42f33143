package plan

import (
	"encoding/binary"
	"slices"

	"github.com/contrail/contrail/internal/functab"
	"github.com/contrail/contrail/internal/goruntime"
)

// ARM64 plans for AArch64, where one B replaces any one instruction and reaches 128 MiB.
type ARM64 struct{}

// An a64 is one instruction.
type a64 uint32

const (
	a64Ret       a64 = 0xd65f03c0
	a64Nop       a64 = 0xd503201f
	a64LoadGuard a64 = 0xf9400b90 // MOVD 16(g), R16
	a64B         a64 = 0x14000000
	a64BL        a64 = 0x94000000
	a64Reach         = 1 << 27
)

func a64At(code []byte, at int) a64 { return a64(binary.LittleEndian.Uint32(code[at:])) }

func (in a64) signed(low, width uint) int { return int(int32(in<<(32-low-width)) >> (32 - width)) }

func (in a64) isB() bool  { return in&0xfc000000 == a64B }
func (in a64) isBL() bool { return in&0xfc000000 == a64BL }

// isIndirect matches BR, BLR and RET.
func (in a64) isIndirect() bool { return in&0xfe000000 == 0xd6000000 }

// branch returns the width of the distance in a conditional branch, or 0. In all
// of them it starts at bit 5.
func (in a64) branch() uint {
	switch {
	case in&0xff000010 == 0x54000000, in&0x7e000000 == 0x34000000: // B.cond, CBZ and CBNZ
		return 19
	case in&0x7e000000 == 0x36000000: // TBZ and TBNZ
		return 14
	}
	return 0
}

// distance returns how far a jump, call or branch goes, in bytes.
func (in a64) distance() int {
	if width := in.branch(); width != 0 {
		return 4 * in.signed(5, width)
	}
	return 4 * in.signed(0, 26)
}

func (in a64) isADRP() bool { return in&0x9f000000 == 0x90000000 }

// movable reports whether in cannot fault and goes on to the next. One that sets
// R27 is left alone: it may open a sequence that preemption runs again.
func (in a64) movable() bool {
	switch {
	case in == a64Nop:
		return true
	case in&0x3b000000 == 0x39000000, in&0x3b200000 == 0x38000000, in&0x3a000000 == 0x28000000:
		return in>>5&31 == 31 // a load or store at a constant offset, if from RSP
	case in&31 == 27, in&0x9f000000 == 0x10000000: // ADR
		return false
	}
	// Data processing with an immediate, between registers, and in floating point.
	return in&0x1c000000 == 0x10000000 || in&0x0e000000 == 0x0a000000 || in&0x0e000000 == 0x0e000000
}

func (ARM64) checked(_ functab.Func, code []byte) int {
	if len(code) < 16 || a64At(code, 0) != a64LoadGuard {
		return 0
	}
	for at := 8; at < min(len(code)-4, 40); at += 4 {
		if a64At(code, at)&0xff00001f == 0x54000009 { // BLS
			return at + 4
		}
	}
	return 0
}

func (ARM64) calls(f functab.Func, code []byte, yield func(uint32)) {
	for at := 0; at+4 <= len(code); at += 4 {
		if in := a64At(code, at); in.isBL() {
			yield(uint32(int(f.Entry) + at + in.distance()))
		}
	}
}

// a64Load returns the two instructions that put word in R16.
func a64Load(word uint32) []a64 {
	return []a64{a64(0x52800010 | word&0xffff<<5), a64(0x72a00010 | word>>16<<5)}
}

func (ARM64) load(word uint32) (code []byte) {
	for _, in := range a64Load(word) {
		code = binary.LittleEndian.AppendUint32(code, uint32(in))
	}
	return code
}

// faultSlot skips sigpanic's frame, above which the signal handler saved the link register.
func (ARM64) faultSlot(frame int32) uintptr { return 8 + uintptr(frame) }

// An a64Stub is code that does not know its address yet. For a B, BL or ADRP,
// targets has the address that it means.
type a64Stub struct {
	code    []a64
	targets []int64
	word    int
}

func (s *a64Stub) raw(code ...a64) *a64Stub {
	for _, in := range code {
		s.to(in, 0)
	}
	return s
}

func (s *a64Stub) to(in a64, target int64) *a64Stub {
	s.code, s.targets = append(s.code, in), append(s.targets, target)
	return s
}

func (s *a64Stub) enter(p *Planner, word uint32) *a64Stub {
	s.raw(0xaa1e03f9) // MOVD R30, R25
	s.word = 4 * len(s.code)
	return s.raw(a64Load(word)...).to(a64BL, int64(p.probes.Entry)).raw(0xaa1903fe) // MOVD R25, R30
}

// enterInside keeps R16 and R30 on the stack, clear of the frame pointer that is
// saved just below RSP. Given a site, it yields from there if the runtime has asked
// for that and would let it: see logwriter.Probes.
func (s *a64Stub) enterInside(p *Planner, word uint32, site int64) *a64Stub {
	const save, restore = 0xa9be7bf0, 0xa8c27bf0 // STP.W (R16, R30), -32(RSP) and its LDP.P
	s.raw(save)
	if site != 0 {
		var skips []int // branches to the probe, which leave the flags alone
		skip := func(branch a64) { skips, _ = append(skips, len(s.code)), s.raw(branch) }
		const loadFromG, nonzero16, nonzero30, negative16 = 0xf9400390, 0xb5000010, 0xb500001e, 0xb7f80010
		s.raw(loadFromG|goruntime.GStackGuard/8<<10, 0x91000210|-goruntime.StackPreempt<<10) // ADD to R16
		skip(nonzero16)
		s.raw(loadFromG | goruntime.GSyscallSP/8<<10)
		skip(nonzero16)
		s.raw(loadFromG|goruntime.GM/8<<10, 0xb940021e|goruntime.MLocks/4<<10) // MOVWU from R16 to R30
		skip(nonzero30)
		s.raw(0xf940021e | goruntime.MPreemptOff/8<<10)
		skip(nonzero30)
		s.raw(loadFromG|goruntime.GStackLo/8<<10, 0xcb3063f0, 0xd1000210|a64(p.preemption.Stack)<<10) // RSP - R16 - Stack
		skip(negative16)
		s.raw(restore, 0xf81f0ffe, 0xf81f83fd) // MOVD.W R30, -16(RSP); MOVD R29, -8(RSP), as the signal handler does
		s.to(0x9000001e, site).raw(0x910003de|a64(site&4095)<<10).to(a64B, int64(p.preemption.Address))
		for _, at := range skips {
			s.code[at] |= a64(len(s.code)-at) << 5
		}
	}
	s.word = 4 * len(s.code)
	return s.raw(a64Load(word)...).to(a64BL, int64(p.probes.Inside)).raw(restore)
}

func (s *a64Stub) leave(p *Planner, word uint32) *a64Stub {
	return s.raw(a64Load(word)...).to(a64B, int64(p.probes.Exit))
}

// resume adds the instruction that stood at addr, and goes on where it would have.
func (s *a64Stub) resume(in a64, addr int64) *a64Stub {
	switch width := in.branch(); {
	case in.isB():
		return s.to(a64B, addr+int64(in.distance()))
	case width != 0:
		return s.raw(in&^((1<<width-1)<<5)|2<<5).to(a64B, addr+4).to(a64B, addr+int64(in.distance()))
	case in.isADRP():
		s.to(in, addr&^4095+int64(in.signed(5, 19)<<2|int(in>>29&3))<<12)
	default:
		s.raw(in)
	}
	return s.to(a64B, addr+4)
}

// aim returns in, a B, BL or ADRP that stands at addr, with target in its operand.
func (in a64) aim(addr, target int64) a64 {
	if in.isADRP() {
		pages := a64(target>>12 - addr>>12)
		return in&0x9f00001f | pages&3<<29 | pages>>2&0x7ffff<<5
	}
	return in | a64((target-addr)>>2)&0x3ffffff
}

// place writes s within reach of all the text, and returns its address, or 0.
func (s *a64Stub) place(p *Planner) int64 {
	base := int64(p.Base)
	addr := p.arena.take(window{base + int64(len(p.Text)) - a64Reach + 1<<20, base + a64Reach - 1<<20}, base, 4*len(s.code), true)
	if addr == 0 {
		return 0
	}
	mem := p.arena.stage(addr, 4*len(s.code))
	for i, in := range s.code {
		if s.targets[i] != 0 {
			in = in.aim(addr+4*int64(i), s.targets[i])
		}
		binary.LittleEndian.PutUint32(mem[4*i:], uint32(in))
	}
	return addr
}

func a64Site(p *Planner, at uint32, op a64, target int64) {
	var code [4]byte
	binary.LittleEndian.PutUint32(code[:], uint32(op.aim(int64(p.Base)+int64(at), target)))
	p.addSite(at, code[:])
}

func (a ARM64) function(p *Planner, f functab.Func, entry, exit uint32) (Patch, Reason) {
	code := p.code(f)[:codeSize(f)&^3]
	start := a.checked(f, code)
	var rets []int
	limit := min(len(code), start+4*lateEntry+4) // the entry site stands before this
	for at := 0; at < len(code); at += 4 {
		switch in := a64At(code, at); {
		case in == a64Ret:
			rets = append(rets, at)
		case start == 0 && (in.isBL() || in&0xfffffc1f == 0xd63f0000): // BLR
			return Patch{}, Nosplit
		case in.isB() || in.branch() != 0:
			target := at + in.distance()
			if target < 0 || target >= len(code) {
				return Patch{}, UnknownShape
			}
			if target >= start {
				limit = min(limit, target)
			}
		}
	}
	site := start
	for ; ; site += 4 {
		if site >= limit {
			return Patch{}, NoEntrySite
		}
		if in := a64At(code, site); in.movable() || in == a64Ret || in.isB() || in.branch() != 0 {
			break
		} else if in.isBL() || in.isIndirect() {
			return Patch{}, NoEntrySite
		}
	}
	var patch Patch
	var s a64Stub
	switch addr := int64(p.Base) + int64(f.Entry) + int64(site); {
	case start == 0 && p.mayYield(f, site):
		s.enterInside(p, entry, addr)
	case site != start:
		s.enterInside(p, entry, 0)
	default:
		s.enter(p, entry)
	}
	if in := a64At(code, site); in == a64Ret {
		s.leave(p, exit)
		rets = slices.DeleteFunc(rets, func(at int) bool { return at == site })
	} else {
		s.resume(in, int64(p.Base)+int64(f.Entry)+int64(site))
	}
	addr := s.place(p)
	if addr == 0 {
		return Patch{}, NoRoom
	}
	if site == start {
		patch.Word = uintptr(addr) + uintptr(s.word)
	}
	a64Site(p, f.Entry+uint32(site), a64B, addr)
	if exit != 0 && len(rets) > 0 {
		if addr = new(a64Stub).leave(p, exit).place(p); addr == 0 {
			return Patch{}, NoRoom
		}
		for _, at := range rets {
			a64Site(p, f.Entry+uint32(at), a64B, addr)
		}
	}
	patch.Sites = p.sites
	return patch, Traceable
}

func (ARM64) callHook(p *Planner, f, callee functab.Func, word uint32) (Patch, Reason) {
	code := p.code(f)[:codeSize(f)&^3]
	for at := 0; at < len(code); at += 4 {
		if in := a64At(code, at); in.isBL() && int(f.Entry)+at+in.distance() == int(callee.Entry) {
			addr := new(a64Stub).enter(p, word).to(a64B, int64(p.Base)+int64(callee.Entry)).place(p)
			if addr == 0 {
				return Patch{}, NoRoom
			}
			a64Site(p, f.Entry+uint32(at), a64BL, addr)
		}
	}
	if len(p.sites) != 1 {
		return Patch{}, UnknownShape
	}
	return Patch{Sites: p.sites}, Traceable
}

func (ARM64) redirect(p *Planner, f functab.Func, target uintptr) (Patch, Reason) {
	if len(p.Text) >= a64Reach {
		return Patch{}, NoRoom
	}
	a64Site(p, f.Entry, a64B, int64(target))
	return Patch{Sites: p.sites}, Traceable
}
