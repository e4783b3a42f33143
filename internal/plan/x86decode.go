package plan

import (
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"
)

// class says what may be done with an instruction.
type class uint8

const (
	fixed    class = iota // it may fault, or is not known well enough to move
	movable               // it cannot fault and goes on to the next
	branch                // a conditional jump
	jump                  // a direct jump
	call                  // a direct call
	ret                   // a plain RET
	indirect              // a call or jump through a register or memory
)

type instruction struct {
	at, size  int
	target    int // of a jump, call or address relative to the instruction, as an offset like at
	relative  int // where the distance of such an address stands in the instruction, or 0
	class     class
	condition byte // of a branch
	nop       bool
	prologue  bool // it only makes the frame
	joined    bool // a jump leads here
}

func (in instruction) end() int { return in.at + in.size }

func decode(code []byte, at int) (instruction, bool) {
	if in, ok := decodeCommon(code, at); ok {
		return in, true
	}
	return decodeAny(code, at)
}

// decodeCommon knows the few forms that make up most of Go's code, and is ten
// times quicker than decodeAny. A test holds the two equal.
func decodeCommon(code []byte, at int) (in instruction, ok bool) {
	var b [8]byte
	copy(b[:], code[at:])
	in = instruction{at: at, size: 1, class: movable}
	switch op := b[0]; {
	case op == opRet:
		in.class = ret
	case op == opPopBP, op == opPushBP:
		in.prologue = op == opPushBP
	case op == 0x90:
		in.nop, in.prologue = true, true
	case op == 0xeb:
		in.size, in.class, in.target = 2, jump, at+2+int(int8(b[1]))
	case op&0xf0 == 0x70:
		in.size, in.class, in.target, in.condition = 2, branch, at+2+int(int8(b[1])), op&0x0f
	case op == opCall:
		in.size, in.class, in.target = 5, call, at+5+int(int32(binary.LittleEndian.Uint32(b[1:])))
	case op&0xf8 == 0xb8: // MOVL $n, register
		in.size = 5
	default:
		rex := 0
		if op&0xf0 == 0x40 {
			rex = 1
		}
		modRM := b[rex+1]
		switch b[rex] {
		case 0x01, 0x29, 0x31, 0x39, 0x3b, 0x84, 0x85, 0x89, 0x8b: // ADD, SUB, XOR, CMP, TEST and MOV
		default:
			return in, false
		}
		if modRM&0xc7 == 0x05 || modRM&0xc7 == 0xc4 { // relative to the instruction, or into SP
			return in, false
		}
		in.size, in.prologue = rex+1+operandSize(b[rex+1:]), string(b[:3]) == "\x48\x89\xe5" // MOVQ SP, BP
		if onStack := modRM&7 == 4 && b[rex+2]&0x3f == 0x24 && (rex == 0 || op&3 == 0); modRM>>6 != 3 && !onStack {
			in.class = fixed
		}
	}
	return in, in.end() <= len(code)
}

// operandSize returns the size of a ModRM byte with its SIB byte and displacement.
func operandSize(code []byte) int {
	size, mode, base := 1, code[0]>>6, code[0]&7
	if mode != 3 && base == 4 {
		size, base = 2, code[1]&7
	}
	switch {
	case mode == 1:
		return size + 1
	case mode == 2, mode == 0 && base == 5:
		return size + 4
	}
	return size
}

func decodeAny(code []byte, at int) (instruction, bool) {
	in := instruction{at: at}
	if op := code[at]; op == 0xc4 || op == 0xc5 || op == 0x62 {
		in.size = vexSize(code[at:])
		return in, in.size != 0
	}
	x, err := x86asm.Decode(code[at:], 64)
	if err != nil || x.Op == 0 {
		return in, false
	}
	in.size = x.Len
	if distance, ok := x.Args[0].(x86asm.Rel); ok {
		in.target = in.end() + int(distance)
		op := code[in.end()-x.PCRel-1]
		switch {
		case x.Op == x86asm.CALL:
			in.class = call
		case x.Op == x86asm.JMP:
			in.class = jump
		case x.PCRel == 1 && op&0xf0 == 0x70, x.PCRel == 4 && op&0xf0 == 0x80:
			in.class, in.condition = branch, op&0x0f
		default:
			return in, false
		}
		return in, true
	}
	switch in.nop = x.Op == x86asm.NOP; {
	case x.Op == x86asm.CALL, x.Op == x86asm.JMP, x.Op == x86asm.RET:
		in.class = indirect
	case in.nop:
		in.class, in.prologue = movable, true
	case harmless(x.Op) && in.safeOperands(&x):
		in.class = movable
		in.prologue = x.Args[0] == x86asm.RSP && (x.Op == x86asm.SUB || x.Op == x86asm.ADD)
	}
	return in, true
}

// safeOperands reports whether x touches no memory but the stack and globals.
func (in *instruction) safeOperands(x *x86asm.Inst) bool {
	for _, arg := range x.Args {
		switch m, ok := arg.(x86asm.Mem); {
		case !ok:
		case m.Segment != 0:
			return false
		case m.Base == x86asm.RIP:
			if x.PCRel != 4 {
				return false
			}
			in.relative, in.target = x.PCRelOff, in.end()+int(int32(m.Disp))
		case x.Op != x86asm.LEA && (m.Base != x86asm.RSP || m.Index != 0):
			return false
		}
	}
	return true
}

// harmless lists the operations that fault only through a memory operand.
func harmless(op x86asm.Op) bool {
	switch op {
	case x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.LEA, x86asm.BSWAP, x86asm.XCHG, x86asm.XADD,
		x86asm.ADD, x86asm.ADC, x86asm.SUB, x86asm.SBB, x86asm.INC, x86asm.DEC, x86asm.NEG, x86asm.IMUL, x86asm.MUL,
		x86asm.AND, x86asm.OR, x86asm.XOR, x86asm.NOT, x86asm.CMP, x86asm.TEST,
		x86asm.SHL, x86asm.SHR, x86asm.SAR, x86asm.ROL, x86asm.ROR, x86asm.BSF, x86asm.BSR, x86asm.CQO, x86asm.CDQ,
		x86asm.SETA, x86asm.SETAE, x86asm.SETB, x86asm.SETBE, x86asm.SETE, x86asm.SETNE,
		x86asm.SETG, x86asm.SETGE, x86asm.SETL, x86asm.SETLE, x86asm.SETP, x86asm.SETNP,
		x86asm.CMOVA, x86asm.CMOVAE, x86asm.CMOVB, x86asm.CMOVBE, x86asm.CMOVE, x86asm.CMOVNE,
		x86asm.CMOVG, x86asm.CMOVGE, x86asm.CMOVL, x86asm.CMOVLE,
		// Go runs with floating-point exceptions masked.
		x86asm.MOVUPS, x86asm.MOVSD_XMM, x86asm.MOVSS, x86asm.MOVQ, x86asm.MOVD, x86asm.XORPS, x86asm.PXOR,
		x86asm.ADDSD, x86asm.SUBSD, x86asm.MULSD, x86asm.DIVSD, x86asm.SQRTSD, x86asm.UCOMISD,
		x86asm.ADDSS, x86asm.SUBSS, x86asm.MULSS, x86asm.DIVSS, x86asm.UCOMISS,
		x86asm.CVTSI2SD, x86asm.CVTSI2SS, x86asm.CVTTSD2SI, x86asm.CVTSD2SS, x86asm.CVTSS2SD:
		return true
	}
	return false
}

// vexSize returns the size of an instruction of the VEX maps 0F38 and 0F3A, or 0
// for any other. GOAMD64=v3 uses them for bit operations and fused multiplies,
// which x86asm does not decode. All have a ModRM byte, and those of 0F3A an immediate.
func vexSize(code []byte) int {
	if len(code) < 6 || code[0] != 0xc4 || code[1]&0x1e != 2 {
		return 0
	}
	size := 4 + operandSize(code[4:]) + int(code[1]&1)
	if size > len(code) {
		return 0
	}
	return size
}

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
	for _, in := range x.insts {
		if in.class != jump && in.class != branch {
			continue
		}
		i, found := x.find(in.target)
		if !found {
			return false
		}
		x.insts[i].joined = true
	}
	return len(x.insts) > 0
}

func (x *x86) find(at int) (int, bool) {
	lo, hi := 0, len(x.insts)
	for lo < hi {
		if mid := (lo + hi) / 2; x.insts[mid].at < at {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo, lo < len(x.insts) && x.insts[lo].at == at
}
