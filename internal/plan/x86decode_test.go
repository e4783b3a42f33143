package plan

import (
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/arch/x86/x86asm"
)

// Each instruction that the compiler put into this test's binary decodes as the oracle has it.
func TestDecodeKnowsCompiledCode(t *testing.T) {
	program := ownProgram(t)
	count := 0
	for i := range program.Table.Len() {
		f := program.Table.Func(i)
		code := program.code(f)[:codeSize(f)]
		for at := 0; at < len(code) && !f.IsAssembly() && code[at] != 0xc4; count++ { // x86asm lacks most of 0xC4
			got, known := decode(code, at)
			want, _ := oracle(code, at)
			if want.quiet = want.quiet && got.quiet; !known || got != want {
				t.Fatalf("%s: %x: got %+v, want %+v", f.Name(), code[at:want.end()], got, want)
			}
			at = got.end()
		}
	}
	if count < 100_000 {
		t.Errorf("saw only %d instructions", count)
	}
}

// FuzzDecode holds that what decode knows has the oracle's size and target, and
// that it moves nothing that the oracle would not.
func FuzzDecode(f *testing.F) {
	f.Add([]byte{0x48, 0x8b, 0x05, 1, 2, 3, 4})
	f.Add([]byte{0xc4, 0xe2, 0xf9, 0xf7, 0xc3})
	f.Fuzz(func(t *testing.T, code []byte) { compare(t, code) })
}

func TestDecodeAgreesOnEveryOpcode(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	known := 0
	for _, prefix := range []string{"", "\x66", "\xf2", "\xf3", "\x64", "\xf0"} {
		for _, rex := range []string{"", "\x41", "\x42", "\x48", "\x4d"} {
			for _, escape := range []string{"", "\x0f"} {
				for start := range 1 << 16 {
					if start&0xff != 0x24 && random.IntN(8) != 0 {
						continue
					}
					sib := []byte{0x24, byte(random.Uint32())}[random.IntN(2)]
					if compare(t, append([]byte(prefix+rex+escape), byte(start>>8), byte(start), sib, 1, 2, 0x83, 4, 5, 6, 0x87, 8)) {
						known++
					}
				}
			}
		}
	}
	if known < 100_000 {
		t.Errorf("both know only %d", known)
	}
}

// compare reports whether decode and the oracle both know the first instruction of code.
func compare(t *testing.T, code []byte) bool {
	got, known := decode(code, 0)
	if !known || code[0] == 0xc4 {
		return false
	}
	want, valid := oracle(code, 0)
	if !valid {
		return false // no compiler emits it
	}
	if got.prologue, want.quiet = want.prologue, want.quiet && got.quiet; got.class == fixed && want.class == movable {
		want.class, want.relative, want.target, want.nop = fixed, 0, 0, false
	}
	if got != want {
		t.Errorf("%x: got %+v, want %+v", code, got, want)
	}
	return true
}

// oracle is decode, by way of x86asm.
func oracle(code []byte, at int) (instruction, bool) {
	in := instruction{at: at}
	x, err := x86asm.Decode(code[at:], 64)
	if err != nil || x.Op == 0 {
		return in, false
	}
	in.size = x.Len
	switch x.Op {
	case x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.LEA:
		register, _ := x.Args[0].(x86asm.Reg)
		in.quiet = !strings.HasPrefix(register.String(), "R12") && !strings.HasPrefix(register.String(), "R13")
	}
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
	case x.Op == x86asm.RET && x.Len == 1:
		in.class = ret
	case x.Op == x86asm.CALL, x.Op == x86asm.JMP, x.Op == x86asm.LCALL, x.Op == x86asm.LJMP, x.Op == x86asm.RET:
		in.class = indirect
	case (x.Op == x86asm.PUSH || x.Op == x86asm.POP) && x.Args[0] == x86asm.RBP && x.Len == 1:
		in.class, in.prologue = movable, x.Op == x86asm.PUSH
	case in.nop:
		in.class, in.prologue = movable, true
	case harmless(x.Op) && safeOperands(&in, &x):
		in.class = movable
		in.prologue = x.Args[0] == x86asm.RSP && (x.Op == x86asm.SUB || x.Op == x86asm.ADD) ||
			x.Op == x86asm.MOV && x.Args[0] == x86asm.RBP && x.Args[1] == x86asm.RSP
	}
	return in, true
}

// safeOperands reports whether x touches no memory but the stack and globals.
func safeOperands(in *instruction, x *x86asm.Inst) bool {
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
		x86asm.SHL, x86asm.SHR, x86asm.SAR, x86asm.ROL, x86asm.ROR, x86asm.RCL, x86asm.RCR,
		x86asm.TZCNT, x86asm.LZCNT, x86asm.CWD, x86asm.BSF, x86asm.BSR, x86asm.CQO, x86asm.CDQ,
		x86asm.SETA, x86asm.SETAE, x86asm.SETB, x86asm.SETBE, x86asm.SETE, x86asm.SETNE,
		x86asm.SETG, x86asm.SETGE, x86asm.SETL, x86asm.SETLE, x86asm.SETP, x86asm.SETNP, x86asm.SETO, x86asm.SETNO, x86asm.SETS, x86asm.SETNS,
		x86asm.CMOVA, x86asm.CMOVAE, x86asm.CMOVB, x86asm.CMOVBE, x86asm.CMOVE, x86asm.CMOVNE,
		x86asm.CMOVG, x86asm.CMOVGE, x86asm.CMOVL, x86asm.CMOVLE, x86asm.CMOVP, x86asm.CMOVNP, x86asm.CMOVO, x86asm.CMOVNO, x86asm.CMOVS, x86asm.CMOVNS,
		// Go runs with floating-point exceptions masked.
		x86asm.MOVUPS, x86asm.MOVSD_XMM, x86asm.MOVSS, x86asm.MOVQ, x86asm.MOVD, x86asm.XORPS, x86asm.PXOR,
		x86asm.ADDSD, x86asm.SUBSD, x86asm.MULSD, x86asm.DIVSD, x86asm.SQRTSD, x86asm.UCOMISD,
		x86asm.ADDSS, x86asm.SUBSS, x86asm.MULSS, x86asm.DIVSS, x86asm.UCOMISS,
		x86asm.CVTSI2SD, x86asm.CVTSI2SS, x86asm.CVTTSD2SI, x86asm.CVTSD2SS, x86asm.CVTSS2SD, x86asm.CVTTSS2SI, x86asm.SQRTSS,
		// The packed forms of the same opcodes.
		x86asm.MOVUPD, x86asm.XORPD, x86asm.ADDPS, x86asm.ADDPD, x86asm.SUBPS, x86asm.SUBPD, x86asm.MULPS, x86asm.MULPD,
		x86asm.DIVPS, x86asm.DIVPD, x86asm.SQRTPS, x86asm.SQRTPD, x86asm.CVTPS2PD, x86asm.CVTPD2PS,
		x86asm.CVTPI2PS, x86asm.CVTPI2PD, x86asm.CVTTPS2PI, x86asm.CVTTPD2PI, x86asm.MOVDQ2Q, x86asm.MOVQ2DQ:
		return true
	}
	return false
}
