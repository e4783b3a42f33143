package plan

import "slices"

// This file finds the paths through a function: an instruction that a jump leads to
// may run more than once in a call, or without the one before it.

// decodeAll decodes the function and marks where its jumps lead. It fails unless
// each of those is the start of one of its own instructions.
func (x *x86) decodeAll() bool {
	x.insts = x.insts[:0]
	for at := 0; at < x.size; {
		in, ok := decode(x.code[:x.size], at)
		if !ok {
			return false
		}
		x.insts = append(x.insts, in)
		at = in.end()
	}
	for i, in := range x.insts {
		if (in.class == jump || in.class == branch) && !x.join(in.target) || x.isSwitch(in) && !x.joinCases(i) {
			return false
		}
		restarts := in.target == 0 && in.end() == x.size // after morestack
		x.loops = x.loops || (in.class == jump || in.class == branch) && in.target <= in.at && !restarts
	}
	return len(x.insts) > 0
}

// join marks the instruction at an offset, and reports whether there is one.
func (x *x86) join(at int) bool {
	i, found := slices.BinarySearchFunc(x.insts, at, func(in instruction, at int) int { return in.at - at })
	if found {
		x.insts[i].joined = true
	}
	return found
}

// isSwitch reports whether an instruction is JMP (table)(index*8).
func (x *x86) isSwitch(in instruction) bool {
	if in.class != indirect {
		return false
	}
	_, code := x.withoutREX(in)
	return len(code) >= 3 && code[0] == 0xff && code[1]&0x3f == 0x24
}

func (x *x86) withoutREX(in instruction) (rex byte, code []byte) {
	if code = x.code[in.at:in.end()]; code[0]&0xf0 == 0x40 {
		return code[0], code[1:]
	}
	return 0, code
}

// joinCases marks the cases of the switch whose jump is instruction i. The LEAQ
// before it names the table, which ends at the first address outside the function.
func (x *x86) joinCases(i int) bool {
	rex, code := x.withoutREX(x.insts[i])
	register := rex&1<<3 | code[2]&7
	for i--; i >= 0 && x.insts[i].nop; {
		i--
	}
	if i < 0 || x.insts[i].relative == 0 {
		return false
	}
	if rex, code = x.withoutREX(x.insts[i]); code[0] != 0x8d || rex&4<<1|code[1]>>3&7 != register {
		return false
	}
	entry := int64(x.f.Entry)
	for n := int64(0); ; n++ {
		target := x.p.Pointer(entry+int64(x.insts[i].target)+8*n) - entry
		if target < 0 || target >= int64(x.size) {
			return n > 0
		}
		if !x.join(int(target)) {
			return false
		}
		x.loops = x.loops || int(target) <= x.insts[i].at
	}
}
