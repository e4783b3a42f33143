package plan

import "encoding/binary"

// This file decodes the instructions that Go's compiler emits. A general decoder
// is a test's oracle and no more: its tables would be linked into every service.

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
	quiet     bool // it is a move that leaves the flags, R12 and R13 alone
	joined    bool // a jump leads here
}

func (in instruction) end() int { return in.at + in.size }

// An opcode's letter says what follows it. A capital marks an instruction that
// must stay where it is; the others can fault only through a memory operand.
//
//	n  nothing            m  a ModRM operand  r  a 1-byte distance
//	i  a 1-byte constant  b  m and then i     l  a 4-byte distance
//	w  a wide constant    z  m and then w     .  unknown
//
// The columns are the opcode's low digit.
const (
	oneByte = "" + // 0123456789ABCDEF
		"mmmmiw..mmmmiw.." + // 0: ADD, OR
		"mmmmiw..mmmmiw.." + // 1: ADC, SBB
		"mmmmiw..mmmmiw.." + // 2: AND, SUB
		"mmmmiw..mmmmiw.." + // 3: XOR, CMP
		"................" + // 4: REX
		"NNNNNnNNNNNNNnNN" + // 5: PUSH, POP; those of BP may move
		"...m....WzIb...." + // 6: MOVSXD, PUSH, IMUL
		"rrrrrrrrrrrrrrrr" + // 7: conditional jumps
		"bz.bmmmmmmmm.m.." + // 8: arithmetic with a constant, TEST, XCHG, MOV, LEA
		"nnnnnnnnNn......" + // 9: NOP, XCHG, sign extension
		"....NN..iwNN...." + // A: MOVS, TEST, STOS
		"iiiiiiiiwwwwwwww" + // B: MOV
		"bb.n..bz....N..." + // C: shifts, RET, MOV, INT3
		"mmmm............" + // D: shifts
		"........ll.r...." + // E: CALL, JMP
		"......mm......mm" //   F: groups, in which ModRM picks the operation

	twoByte = "" + // after 0x0F
		"...........N...." + // 0: UD2
		"mmMMMMMMM......m" + // 1: MOVUPS and other moves, PREFETCH, NOP
		"........MMmMmMmM" + // 2: MOVAPS, conversions, UCOMISD
		"........M.B....." + // 3: the escapes to three bytes
		"mmmmmmmmmmmmmmmm" + // 4: CMOV
		"MmMMMMMmmmmMmMmM" + // 5: floating point
		"MMMMMMMMMMMMMMmM" + // 6: packed integers, MOVQ
		"BBBBMMM.......mM" + // 7: shuffles, comparisons, MOVQ
		"llllllllllllllll" + // 8: conditional jumps
		"mmmmmmmmmmmmmmmm" + // 9: SETcc
		"...MBM.....MBM.m" + // A: BT, SHLD, BTS, SHRD, IMUL
		"MM.M..mmM.BMmmmm" + // B: CMPXCHG, BTR, MOVZX, POPCNT, BTC, BSF, BSR, MOVSX
		"mmBMBBB.nnnnnnnn" + // C: XADD, comparisons and shuffles, BSWAP
		"MMMMMMmMMMMMMMMM" + // D: packed integers, MOVQ
		"MMMMMMMMMMMMMMMm" + // E: PXOR
		"MMMMMMMMMMMMMMM." //   F
)

// longest is the most bytes in an instruction.
const longest = 15

// decode decodes the instruction at an offset, and reports whether it knows it.
func decode(code []byte, at int) (instruction, bool) {
	var b [2 * longest]byte // zeros past the end of code
	copy(b[:longest], code[at:])
	if b[0] == 0xc4 {
		in := instruction{at: at, size: vexSize(b[:])}
		return in, in.size != 0 && in.end() <= len(code)
	}
	n, wide, segment, repeat := 0, 4, false, false
	for ; b[n] == 0x66 || b[n] == 0x64 || b[n] == 0xf0 || b[n]&0xfe == 0xf2; n++ {
		if segment, repeat = segment || b[n] == 0x64, repeat || b[n] > 0xf0; b[n] == 0x66 {
			wide = 2
		}
	}
	prefixed := n > 0
	var rex byte
	if b[n]&0xf0 == 0x40 {
		if rex, n = b[n], n+1; rex&8 != 0 {
			wide = 4
		}
	}
	op, form := int(b[n]), oneByte[b[n]]
	if n++; op == 0x0f {
		op, form = 0x0f00|int(b[n]), twoByte[b[n]]
		if n++; op == 0x0f38 || op == 0x0f3a {
			n++
		}
	}
	in := instruction{at: at}
	if form >= 'a' {
		in.class = movable
	}
	modRM, operation := b[n], b[n]>>3&7
	switch form |= 'a' - 'A'; form {
	case 'm', 'b', 'z':
		onStack := modRM&7 == 4 && b[n+1]&0x3f == 0x24 && rex&3 == 0
		switch {
		case modRM>>6 == 3 || op == 0x0f1f: // a register, or the operand of a NOP
		case segment:
			in.class = fixed
		case modRM&0xc7 == 0x05:
			in.relative = n + 1
		case !onStack && op != 0x8d: // LEA reads nothing
			in.class = fixed
		}
		n += operandSize(b[n:])
	case 'r', 'l':
		if prefixed {
			return in, false
		}
	case '.':
		return in, false
	}
	switch {
	case op&^7 == 0xb8 && rex&8 != 0:
		n += 8
	case form == 'i', form == 'b', form == 'r', op == 0xf6 && operation < 2: // the last is TEST
		n++
	case form == 'w', form == 'z', form == 'l', op == 0xf7 && operation < 2:
		n += wide
	}
	in.size = n
	switch {
	case form == 'r' || form == 'l':
		if in.target = in.end() + int(int8(b[n-1])); form == 'l' {
			in.target = in.end() + distance(b[n-4:])
		}
		switch op {
		case opCall:
			in.class = call
		case opJump, 0xeb:
			in.class = jump
		default:
			in.class, in.condition = branch, byte(op&0x0f)
		}
	case op&^1 == 0xc6 && operation != 0: // transactions
		return in, false
	case op == opRet && n == 1:
		in.class = ret
	case op == opRet, op == 0xff && operation >= 2 && operation <= 5:
		in.class = indirect
	case op&^1 == 0xf6 && operation >= 6, // DIV and IDIV
		op&^1 == 0xfe && operation >= 2, // PUSH of an operand
		op == 0x90 && repeat,            // PAUSE
		op&^8 == opPushBP && n > 1:      // PUSH or POP of R13, which is BP's number with a prefix
		in.class = fixed
	case op == 0x90 && rex&1 == 0, op == 0x0f1f:
		in.nop, in.prologue = true, true
	default:
		movesSP := op&^2 == 0x81 && rex == 0x48 && (modRM == 0xc4 || modRM == 0xec) // ADDQ or SUBQ
		in.prologue = movesSP || op == opPushBP || string(b[:3]) == "\x48\x89\xe5"  // MOVQ SP, BP
	}
	switch op {
	case 0x8b, 0x8d, 0x63, 0x0fb6, 0x0fb7, 0x0fbe, 0x0fbf: // into a register
		in.quiet = rex&4 == 0 || operation&^1 != 4
	case 0x88, 0x89, 0xc6, 0xc7: // into ModRM's operand
		in.quiet = rex&1 == 0 || modRM&0xc6 != 0xc4
	}
	if in.class != movable {
		in.relative = 0
	} else if in.relative != 0 {
		in.target = in.end() + distance(b[in.relative:])
	}
	return in, n <= longest && in.end() <= len(code)
}

func distance(code []byte) int { return int(int32(binary.LittleEndian.Uint32(code))) }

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

// vexSize returns the size of an instruction that starts with 0xC4, if it is in the
// maps 0F38 or 0F3A, or else 0. GOAMD64=v3 uses those for bit operations and fused
// multiplies. All have a ModRM byte, and those of 0F3A a constant.
func vexSize(code []byte) int {
	if code[1]&0x1e != 2 {
		return 0
	}
	return 4 + operandSize(code[4:]) + int(code[1]&1)
}
