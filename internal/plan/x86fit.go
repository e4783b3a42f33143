package plan

import "slices"

// This file fits a jump over an instruction that is shorter than one, with these tactics:
//
//   - a jump may run into the padding after the function;
//   - prefixes shift a jump, so that other bytes spell its window;
//   - an instruction just after it may get a jump of its own, only to change its bytes;
//   - if all that fails, leaf starts over with distances whose every byte is small.
//
// A new page for a narrow window may serve that one stub alone, so patchOne tries the
// pages in use first, and then steering.

// patchOne puts a jump at one of the sites and reports whether it could. Its stub
// records the entry if asked, and the exit at the RET with index ret, if that is
// not -1. It prefers wide windows, and pages that are already in use.
func (x *x86) patchOne(sites []int, entry bool, ret int) bool {
	for _, grow := range []bool{false, true} {
		if grow && x.tame < 2 && slices.ContainsFunc(sites, func(i int) bool { return x.steer(i, entry, ret) }) {
			return true
		}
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
	if in.at >= x.frozen || prefixes < 0 || prefixes > maxPrefixes {
		return false
	}
	w, got := x.window(in.at, in.size, prefixes)
	if got != free {
		return false
	}
	if x.tame > 0 && free > 0 {
		if free == 4 {
			w.lo = x.addr + int64(in.at) + jumpSize
		}
		w.lo += 0x10101010 >> (32 - 8*free)
		w.hi = w.lo + 0x60
	}
	var addr int64
	if free > 0 && x.tame == 0 {
		addr = x.placeSite(i, entry, ret, w, grow)
	} else if addr = x.p.arena.take(w, x.addr, jumpSize, grow); addr != 0 {
		addr = x.relay(addr, i, entry, ret)
	}
	if addr != 0 {
		x.jump(in.at, prefixes, opJump, addr)
	}
	return addr != 0
}

// placeSite puts the stub of instruction i in w, and returns its address, or 0.
func (x *x86) placeSite(i int, entry bool, ret int, w window, grow bool) int64 {
	s := x.build(i, entry, ret)
	addr := x.p.place(s, w, x.addr, grow)
	if entry && addr != 0 {
		if x.patch.Word = 0; s.word != 0 {
			x.patch.Word = uintptr(addr) + uintptr(s.word)
		}
	}
	return addr
}

// relay puts only a jump to the stub of instruction i at addr, which leaves room in a
// narrow window for the neighbours'. It returns addr, or 0.
func (x *x86) relay(addr int64, i int, entry bool, ret int) int64 {
	body := x.placeSite(i, entry, ret, x.anywhere(), true)
	if body == 0 {
		return 0
	}
	return x.p.put(x.stub.reset().to(body, opJump), addr)
}

// steer patches instruction i, and moves a neighbour whose jump then spells the
// high half of i's distance. Each jump is left with its low half given and its high
// half free, so both find room in the arena's pools. Over a RET and a 5-byte neighbour:
//
//	was       C3 n0 n1 n2 n3 n4 ..
//	i         E9 48 E9 d0 d1          its distance is 48 E9 d0 d1
//	neighbour    48 E9 d0 d1 d2 ..    with one prefix
func (x *x86) steer(i int, entry bool, ret int) bool {
	site := x.insts[i]
	for j := i + 1; j < len(x.insts) && x.insts[j].at < min(site.end()+3, x.frozen); j++ {
		in := x.insts[j]
		// These many prefixes line up the second jump's distance with the middle of the first's.
		first, second := max(in.at-site.at-2, 0), max(site.at+2-in.at, 0)
		if !x.mayEvict(in) || in.size-second < 4 || first > min(site.size-1, maxPrefixes) {
			continue
		}
		if in.class == call && second != 0 {
			continue // a prefix would move its return address
		}
		op, s := x.eviction(j)
		start := site.at + first
		low := [2]byte{x.draft[start+1], op}
		if second != 0 {
			low = [2]byte{opPrefix, op}
		}
		end := x.addr + int64(start+jumpSize)
		relay := x.p.arena.takeLike(x.anywhere(), end+int64(low[0])+int64(low[1])<<8, jumpSize)
		if relay == 0 {
			continue
		}
		w, _ := x.window(in.at, in.size, second)
		moved := x.p.put(s, x.p.arena.takeLike(w, x.addr+int64(in.at+second+jumpSize)+(relay-end)>>16, len(s.code)))
		if moved != 0 && x.relay(relay, i, entry, ret) != 0 {
			x.jump(in.at, second, op, moved)
			x.jump(site.at, first, opJump, relay)
			return true
		}
	}
	return false
}

func (x *x86) build(i int, entry bool, ret int) *stub {
	s := x.stub.reset()
	if entry {
		var site int64
		if x.p.mayYield(x.f, x.insts[i].at) {
			site = x.addr + int64(x.insts[i].at)
		}
		s.enterLeaf(x.p, x.entry, site, x.insts[:i])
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
// so that its bytes spell another window.
func (x *x86) evict(i int) bool {
	site := x.insts[i]
	for j := i + 1; j < len(x.insts) && x.insts[j].at < site.end()+4; j++ {
		in := x.insts[j]
		if in.at >= x.frozen {
			return false
		}
		if !x.mayEvict(in) {
			continue
		}
		w, free := x.window(in.at, in.size, 0)
		if free < 1 {
			continue
		}
		// Keep the highest free byte small, so that it spells a forward jump.
		if free == 4 {
			w.lo = x.addr + int64(in.at) + jumpSize + 0x10101000
			w.hi = w.lo + 0x5fff
		} else {
			w.hi = w.lo + (w.hi-w.lo)/3
		}
		op, s := x.eviction(j)
		if addr := x.p.place(s, w, x.addr, true); addr != 0 {
			x.jump(in.at, 0, op, addr)
			return true
		}
	}
	return false
}

// mayEvict reports whether an instruction may get a stub that records nothing. The
// calls of a leaf are panics, which end any loop.
func (x *x86) mayEvict(in instruction) bool {
	return in.class == call || (in.class == movable || in.class == branch || in.class == jump) && x.mayDetour()
}

// eviction returns a stub that only runs instruction i, and the operation that leads to it.
// A call stays a call, which leaves its return address as it was.
func (x *x86) eviction(i int) (op byte, s *stub) {
	if in := x.insts[i]; in.class == call {
		return opCall, x.stub.reset().to(x.addr+int64(in.target), opJump)
	}
	return opJump, x.build(i, false, -1)
}
