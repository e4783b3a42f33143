package plan

import "encoding/binary"

// A stub is x86 code that does not know its address yet.
type stub struct {
	code   []byte
	fixups []fixup
	word   int // the offset of the entry probe's record
}

// A fixup is a 32-bit distance to target, which stands at an offset and counts
// from the end of its instruction.
type fixup struct {
	at, end int
	target  int64
}

func (s *stub) reset() *stub {
	s.code, s.fixups, s.word = s.code[:0], s.fixups[:0], 0
	return s
}

func (s *stub) raw(code ...byte) *stub {
	s.code = append(s.code, code...)
	return s
}

// to adds an instruction that ends in the distance to target.
func (s *stub) to(target int64, op ...byte) *stub {
	s.raw(op...).raw(0, 0, 0, 0)
	s.fixups = append(s.fixups, fixup{len(s.code) - 4, len(s.code), target})
	return s
}

// load adds MOVL $word, R12.
func (s *stub) load(word uint32) *stub {
	s.code = binary.LittleEndian.AppendUint32(append(s.code, 0x41, 0xbc), word)
	return s
}

func (s *stub) enter(p *Planner, word uint32) *stub {
	s.word = len(s.code) + 2
	return s.load(word).to(int64(p.probes.Entry), opCall)
}

// enterLeaf is enter for a function with no stack check. Site is the address to
// yield from, or 0. Before is the instructions that have run by then.
func (s *stub) enterLeaf(p *Planner, word uint32, site int64, before []instruction) *stub {
	argumentGone, late := false, false // late: R12, R13 or the flags may be in use
	for _, in := range before {
		argumentGone, late = argumentGone || !in.prologue, late || !in.prologue && !in.quiet
	}
	probe := p.probes.Leaf
	if late {
		s.raw(0x41, 0x54) // PUSHQ R12
		probe = p.probes.Inside
	} else if !argumentGone {
		s.word = len(s.code) + 2
	}
	s.load(word).to(int64(probe), opCall)
	if nop := []byte{0x0f, 0x1f, 0x80}; site != 0 {
		s.to(site, nop...)
	} else {
		s.raw(nop...).raw(0, 0, 0, 0)
	}
	if late {
		s.raw(0x41, 0x5c) // POPQ R12
	}
	return s
}

// leave stands in for RET: the exit probe returns to the function's caller.
func (s *stub) leave(p *Planner, word uint32) *stub {
	return s.load(word).to(int64(p.probes.Exit), opJump)
}

// move adds an instruction of the function at addr, whose bytes are code.
func (s *stub) move(in instruction, code []byte, addr int64) *stub {
	switch target := addr + int64(in.target); {
	case in.nop:
	case in.class == jump:
		s.to(target, opJump)
	case in.class == branch:
		s.to(target, 0x0f, 0x80|in.condition)
	default:
		start := len(s.code)
		s.raw(code[in.at:in.end()]...)
		if in.relative != 0 {
			s.fixups = append(s.fixups, fixup{start + in.relative, len(s.code), target})
		}
	}
	return s
}

// place stages s somewhere in w and returns its address, or 0.
func (p *Planner) place(s *stub, w window, from int64, grow bool) int64 {
	return p.put(s, p.arena.take(w, from, len(s.code), grow))
}

// put stages s at addr and returns that, or 0 if addr is 0 or out of a jump's reach.
func (p *Planner) put(s *stub, addr int64) int64 {
	if addr == 0 {
		return 0
	}
	for _, f := range s.fixups {
		distance := f.target - (addr + int64(f.end))
		if distance != int64(int32(distance)) {
			return 0
		}
		binary.LittleEndian.PutUint32(s.code[f.at:], uint32(distance))
	}
	copy(p.arena.stage(addr, len(s.code)), s.code)
	return addr
}
