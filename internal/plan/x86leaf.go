package plan

import (
	"slices"
	"strings"
)

// This file patches functions with no frame to make and drop, or no stack check.
// Their entries and exits are any instructions at all, down to a one-byte RET,
// so it tries each instruction that would serve, with these tactics:
//
//   - a jump may run into the padding after the function;
//   - prefixes shift a jump, so that other bytes spell its window;
//   - a neighbour serves as well, if all between it and the RET can move;
//   - the next instruction may get a jump of its own, just to change its bytes;
//   - if all that fails, it starts over with distances whose every byte is small.
//
// It goes from the last site to the first, since a jump depends on the bytes after it.

// lateEntry is how many instructions may run before the entry probe.
const lateEntry = 12

func (x *x86) leaf(checked bool) Reason {
	if !x.decodeAll() {
		return UnknownShape
	}
	for _, in := range x.insts {
		if !checked && in.class == indirect && !x.isJumpTable(in) ||
			!checked && in.class == call && !x.p.mayCall(uint32(int(x.f.Entry)+in.target)) {
			return Nosplit
		}
	}
	// Few programs have room below them, so a byte from 0x80 up spells no window.
	// Taming the distances costs a page for each jump.
	reason := x.leafSites(checked)
	for ; reason != Traceable && x.tame < 2; reason = x.leafSites(checked) {
		x.tame++
	}
	return reason
}

func (x *x86) leafSites(checked bool) Reason {
	x.makeDraft()
	x.p.sites, x.frozen, x.patch = x.p.sites[:0], x.size, Patch{}
	// The targets of a switch's table are unknown. Any instruction may be one,
	// except within the prologue and the epilogue.
	table := slices.ContainsFunc(x.insts, func(in instruction) bool { return in.class == indirect && x.isJumpTable(in) })
	var room [4][lateEntry + 1]int
	var entries, late []int
	if !checked {
		if entries, late = x.entrySites(table, room[1][:0], room[2][:0]); len(entries) == 0 {
			entries, late = late, nil
		}
	}
	for i := len(x.insts) - 1; i >= 0; i-- {
		if x.insts[i].class != ret {
			continue
		}
		exits := x.exitSites(i, table, room[3][:0])
		// One stub may hold both probes. Only the first RET can have such a site.
		both := slices.DeleteFunc(append(room[0][:0], exits...), func(j int) bool { return !slices.Contains(entries, j) })
		if x.patchOne(both, true, i) {
			return Traceable
		}
		if !x.patchOne(exits, false, i) {
			return NoExitSite
		}
	}
	if checked {
		return x.checkedEntry()
	}
	if !x.patchOne(entries, true, -1) && !x.patchOne(late, true, -1) {
		return NoEntrySite
	}
	return Traceable
}

// isJumpTable reports whether an indirect instruction is a switch's JMP (AX)(CX*8).
func (x *x86) isJumpTable(in instruction) bool {
	code := x.code[in.at:in.end()]
	if code[0]&0xf0 == 0x40 {
		code = code[1:]
	}
	return len(code) >= 3 && code[0] == 0xff && code[1]&0x3f == 0x24
}

// makeDraft copies the function, with as much padding as is really there. The
// padding is filled with a byte that spells a usable window.
func (x *x86) makeDraft() {
	x.draft = append(x.draft[:0], x.code[:x.size]...)
	for len(x.draft) < min(len(x.code), x.size+8) && x.code[len(x.draft)] == opInt3 {
		x.draft = append(x.draft, 0x10)
	}
}

// entrySites lists the instructions that run exactly once in each call, near its
// start. The late ones follow an instruction that can fault or miss the cache.
func (x *x86) entrySites(table bool, early, late []int) (_, _ []int) {
	isLate := false
	for i, in := range x.insts[:min(len(x.insts), lateEntry+1)] {
		if in.joined || in.class == call || in.class == indirect || table && i > 0 && !x.insts[i-1].prologue {
			break
		}
		switch {
		case in.class == fixed:
			isLate = true
		case isLate:
			late = append(late, i)
		default:
			early = append(early, i)
		}
		if in.class != fixed && in.class != movable {
			break
		}
	}
	return early, late
}

// exitSites lists the instructions through which every path to a RET goes, and
// from which all up to it can move.
func (x *x86) exitSites(ret int, table bool, sites []int) []int {
	sites = append(sites, ret)
	for i := ret; i > 0 && len(sites) <= lateEntry && !x.insts[i].joined; i-- {
		if in := x.insts[i-1]; in.class != movable && (in.class != branch || !x.mayDetour()) || table && x.code[in.at] != opPopBP {
			break
		}
		sites = append(sites, i-1)
	}
	return sites
}

// mayDetour reports whether a branch just before a RET may move into its stub.
// In a loop that adds a jump to each turn, which no budget sees; it is a price
// paid only in package main, and only when nothing else works.
func (x *x86) mayDetour() bool {
	loops := slices.ContainsFunc(x.insts, func(in instruction) bool {
		return (in.class == branch || in.class == jump) && in.target <= in.at
	})
	return x.tame > 0 && !loops || x.tame > 1 && strings.HasPrefix(x.f.Symbol(), "main.")
}

// patchOne puts a jump at one of the sites and reports whether it could. Its stub
// records the entry if asked, and the exit at the RET with index ret, if that is
// not -1. It prefers wide windows, and pages that are already in use.
func (x *x86) patchOne(sites []int, entry bool, ret int) bool {
	for _, grow := range []bool{false, true} {
		for free := 4; free >= 0; free-- {
			for n := range sites {
				if x.tame == 2 {
					n = len(sites) - 1 - n // another choice leaves other bytes
				}
				if x.try(sites[n], free, grow, entry, ret) {
					return true
				}
			}
		}
	}
	for _, i := range sites {
		if x.evict(i) {
			for free := 3; free >= 0; free-- {
				if x.try(i, free, true, entry, ret) {
					return true
				}
			}
		}
	}
	return false
}

// try patches instruction i with the jump that leaves free bytes of its distance.
func (x *x86) try(i, free int, grow, entry bool, ret int) bool {
	in := x.insts[i]
	prefixes := 0
	if free < 4 {
		prefixes = in.size - 1 - free
	}
	if in.at >= x.frozen || prefixes < 0 || prefixes > 3 {
		return false
	}
	w, got := x.window(in.at, in.size, prefixes)
	if got != free {
		return false
	}
	if x.tame > 0 && free > 0 {
		if free == 4 {
			w.lo = x.addr + int64(in.at) + 5
		}
		w.lo += 0x10101010 >> (32 - 8*free)
		w.hi = w.lo + 0x60
	}
	s := x.build(i, entry, ret)
	var addr, body int64
	if free > 0 && x.tame == 0 {
		addr = x.p.place(s, w, x.addr, grow)
		body = addr
	} else if at, mem := x.p.arena.take(w, x.addr, 5, grow); mem != nil {
		// A narrow window: a jump from there leaves room for the neighbours'.
		if body = x.p.place(s, x.anywhere(), x.addr, true); body != 0 && body-at == int64(int32(body-at)) {
			mem[0] = opJump
			x.setWord(mem[1:], uint32(body-at-5))
			addr = at
		}
	}
	if addr == 0 {
		return false
	}
	x.jump(in.at, prefixes, opJump, addr)
	if entry && s.word != 0 {
		x.patch.Word = uintptr(body) + uintptr(s.word)
	}
	return true
}

func (x *x86) build(i int, entry bool, ret int) *stub {
	s := x.stub.reset()
	if entry {
		var site int64
		if x.p.mayYield(x.f, x.insts[i].at) {
			site = x.addr + int64(x.insts[i].at)
		}
		s.enterLeaf(x.p, x.entry, site, slices.ContainsFunc(x.insts[:i], func(in instruction) bool { return !in.prologue }))
	}
	if ret < 0 {
		return s.move(x.insts[i], x.code, x.addr).to(x.addr+int64(x.insts[i].end()), opJump)
	}
	for _, in := range x.insts[i:ret] {
		s.move(in, x.code, x.addr)
	}
	return s.leave(x.p, x.exit)
}

// evict gives one of the instructions just after i a stub that records nothing,
// so that its bytes spell another window. A call keeps its place and goes
// through the stub, which leaves its return address as it was.
func (x *x86) evict(i int) bool {
	site := x.insts[i]
	for j := i + 1; j < len(x.insts) && x.insts[j].at < site.end()+4; j++ {
		in := x.insts[j]
		if in.at >= x.frozen {
			return false
		}
		if in.class != movable && in.class != branch && in.class != jump && in.class != call {
			continue
		}
		w, free := x.window(in.at, in.size, 0)
		if free < 1 {
			continue
		}
		// Keep the highest free byte small, so that it spells a forward jump.
		if free == 4 {
			w.lo = x.addr + int64(in.at) + 5 + 0x10101000
			w.hi = w.lo + 0x5fff
		} else {
			w.hi = w.lo + (w.hi-w.lo)/3
		}
		op, s := byte(opJump), x.stub.reset()
		if in.class == call {
			op = opCall
			s.to(x.addr+int64(in.target), opJump)
		} else {
			s = x.build(j, false, -1)
		}
		if addr := x.p.place(s, w, x.addr, true); addr != 0 {
			x.jump(in.at, 0, op, addr)
			return true
		}
	}
	return false
}
