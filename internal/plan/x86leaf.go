package plan

import (
	"slices"
	"strings"
)

// This file patches functions with no frame to make and drop, or no stack check.
// Their entries and exits are any instructions at all, down to a one-byte RET, so
// it lists each instruction that would serve: a RET's neighbour does, if all between
// the two can move. It goes from the last site to the first, since a jump depends
// on the bytes after it.

// lateEntry is how many instructions may run before the entry probe.
const lateEntry = 12

func (x *x86) leaf(checked bool) Reason {
	if !x.decodeAll() {
		return UnknownShape
	}
	for _, in := range x.insts {
		if !checked && in.class == indirect && !x.isSwitch(in) ||
			!checked && in.class == call && !x.p.mayCall(uint32(int(x.f.Entry)+in.target)) {
			return Nosplit
		}
	}
	if _, end, _ := stackCheck(x.code); checked && !x.join(end) { // the entry's stub comes back there
		return UnknownShape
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
	x.p.startOver()
	x.frozen, x.patch = x.size, Patch{}
	var room [4][lateEntry + 1]int
	var entries, late []int
	if !checked {
		if entries, late = x.entrySites(room[1][:0], room[2][:0]); len(entries) == 0 {
			entries, late = late, nil
		}
	}
	for i := len(x.insts) - 1; i >= 0; i-- {
		if x.insts[i].class != ret {
			continue
		}
		exits := x.exitSites(i, room[3][:0])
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
func (x *x86) entrySites(early, late []int) (_, _ []int) {
	isLate := false
	for i, in := range x.insts[:min(len(x.insts), lateEntry+1)] {
		if in.joined || in.class == call || in.class == indirect || x.p.argument && i > 0 && !x.insts[i-1].prologue {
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
func (x *x86) exitSites(ret int, sites []int) []int {
	sites = append(sites, ret)
	for i := ret; i > 0 && len(sites) <= lateEntry && !x.insts[i].joined; i-- {
		if in := x.insts[i-1]; in.class != movable && (in.class != branch || x.tame == 0 || !x.mayDetour()) {
			break
		}
		sites = append(sites, i-1)
	}
	return sites
}

// mayDetour reports whether an instruction that is no site may move into a stub.
// In a loop that adds a jump to each turn, which no budget sees; it is a price
// paid only in package main, and only when nothing else works.
func (x *x86) mayDetour() bool {
	return !x.loops || x.tame > 1 && strings.HasPrefix(x.f.Symbol(), "main.")
}
