#include "go_asm.h"
#include "textflag.h"

// A stub calls a probe with the low half of a function record in R12. R14 is g.
// A probe changes R12, R13 and the flags, and nothing else.
//
// The fast path below must write the same bytes as lane.function.

// FIND_LANE leaves the P's lane in R13 and saves AX and DX, or returns.
#define FIND_LANE \
	MOVQ	const_gM(R14), R13; \
	MOVQ	const_mP(R13), R13; \
	TESTQ	R13, R13; \
	JEQ	none; \
	MOVL	const_pID(R13), R13; \
	CMPQ	R13, ·laneCount(SB); \
	JCC	outside; \
	SHLQ	$const_laneShift, R13; \
	ADDQ	·lanes(SB), R13; \
	PUSHQ	AX; \
	PUSHQ	DX

// CHECK falls through if there is room and this goroutine wrote the last record
// here and none elsewhere since.
#define CHECK \
	MOVQ	const_lanePos(R13), AX; \
	CMPQ	AX, lane_limit(R13); \
	JCC	slow; \
	MOVQ	const_gGoid(R14), DX; \
	CMPQ	DX, const_laneGoid(R13); \
	JNE	switch; \
	MOVQ	lane_owner(R13), DX; \
	MOVQ	(DX), DX; \
	CMPQ	DX, lane_key(R13); \
	JNE	slow

// NOW leaves the time in AX and the time since the last record in DX.
#define NOW \
	RDTSC; \
	SHLQ	$32, DX; \
	ORQ	DX, AX; \
	MOVQ	AX, DX; \
	SUBQ	const_laneLast(R13), DX

// STAMP adds the delta to the record in R12.
#define STAMP \
	CMPQ	DX, $const_maxDelta; \
	JHI	slow; \
	MOVQ	AX, const_laneLast(R13); \
	SHLQ	$32, DX; \
	ORQ	DX, R12; \
	MOVQ	const_lanePos(R13), DX

// PUT stores the record at DX. It leaves the new extent in DX and the fill in AX.
#define PUT \
	MOVQ	R12, (DX); \
	ADDQ	$8, DX; \
	MOVQ	DX, const_lanePos(R13); \
	MOVQ	const_laneBuffer(R13), AX

// LEAVE returns. The assembler counts pushes in the order of the text, so the
// pushes after RET, which never run, put its count right for the code below.
#define LEAVE \
	POPQ	DX; \
	POPQ	AX; \
	RET; \
	PUSHQ	AX; \
	PUSHQ	DX

// SWITCH writes a switch record for the goroutine in DX, if it last recorded on
// this P, and goes on to put the function record with a delta of 0.
#define SWITCH \
	MOVWLZX	DX, AX; \
	SHLQ	$3, AX; \
	ADDQ	·owners(SB), AX; \
	SHLQ	$16, DX; \
	ORQ	lane_mark(R13), DX; \
	CMPQ	DX, (AX); \
	JNE	slow; \
	MOVQ	AX, lane_owner(R13); \
	MOVQ	DX, lane_key(R13); \
	MOVQ	$0, const_laneGoid(R13); \
	NOW; \
	JCS	slow; \
	MOVQ	AX, const_laneLast(R13); \
	MOVQ	const_lanePos(R13), DX; \
	MOVQ	AX, 8(DX); \
	MOVQ	const_gGoid(R14), AX; \
	MOVQ	AX, const_laneGoid(R13); \
	SHLQ	$8, AX; \
	INCQ	AX; \
	MOVQ	AX, (DX); \
	ADDQ	$16, DX; \
	MOVQ	const_laneBuffer(R13), AX; \
	ADDQ	$16, const_fillOther(AX); \
	MOVQ	DX, const_fillStable(AX); \
	JMP	put

// RARE holds the ways out that write nothing here.
#define RARE \
slow: \
	POPQ	DX; \
	POPQ	AX; \
	JMP	probeSlow<>(SB); \
outside: \
	CMPQ	R13, $const_maxCPUs; \
	JCS	none; \
	MOVQ	$1, ·beyond(SB); \
none: \
	RET

// ENTER records an entry and returns. A record with an argument, or one of the
// unwinder's hooks, takes the slow path.
#define ENTER \
	FIND_LANE; \
	TESTB	$0x0e, R12; \
	JNE	slow; \
	CHECK; \
	NOW; \
	STAMP; \
put: \
	PUT; \
	MOVQ	DX, const_fillExtent(AX); \
	LEAVE; \
switch: \
	SWITCH; \
	RARE

TEXT ·probeEntry(SB), NOSPLIT|NOFRAME, $0-0
	ENTER

TEXT ·probeExit(SB), NOSPLIT|NOFRAME, $0-0
	FIND_LANE
	CHECK
	CMPQ	lane_threshold(R13), $0
	JNE	retract
keep:
	NOW
stamp:
	STAMP
put:
	PUT
	MOVQ	DX, const_fillStable(AX)
	MOVQ	DX, const_fillExtent(AX)
	LEAVE
retract:
	LEAL	-2(R12), DX // this function's entry
	SUBQ	$8, AX
	CMPL	DX, (AX)
	JNE	keep
	MOVQ	const_laneBuffer(R13), DX
	CMPQ	AX, const_fillStable(DX)
	JCS	keep
	MOVQ	AX, const_fillExtent(DX)
	NOW
	CMPQ	DX, lane_threshold(R13)
	JCC	stamp
	MOVQ	const_lanePos(R13), AX
	SUBQ	$8, AX
	MOVQ	AX, const_lanePos(R13)
	MOVL	4(AX), DX
	SUBQ	DX, const_laneLast(R13)
	MOVQ	const_laneBuffer(R13), AX
	INCQ	const_fillErased(AX)
	SHRL	$4, R12
	MOVQ	lane_erased(R13), AX
	INCL	(AX)(R12*4)
	LEAVE
switch:
	SWITCH
	RARE

// IF_ASKED jumps to asked if the runtime wants the goroutine to yield.
#define IF_ASKED \
	CMPQ	const_gStackGuard(R14), $const_stackPreempt; \
	JEQ	asked

// UNLESS_YIELD jumps to record, or leaves in R12 the address to yield from. A stub
// holds the distance to it in the seven-byte NOP after its call, or 0 if that is no
// safe point. The tests are those of the runtime's isAsyncSafePoint: m.locks is also
// raised while it allocates, and a goroutine that is in no system call has a P.
#define UNLESS_YIELD(returnAddress) \
	CMPQ	const_gSyscallSP(R14), $0; \
	JNE	record; \
	MOVQ	const_gM(R14), R13; \
	CMPL	const_mLocks(R13), $0; \
	JNE	record; \
	CMPQ	const_mPreemptOff(R13), $0; \
	JNE	record; \
	MOVQ	SP, R13; \
	SUBQ	const_gStackLo(R14), R13; \
	CMPQ	R13, ·preemptStack(SB); \
	JCS	record; \
	MOVQ	returnAddress, R13; \
	CMPL	3(R13), $0; \
	JEQ	record; \
	MOVLQSX	3(R13), R12; \
	LEAQ	7(R13)(R12*1), R12

TEXT ·probeLeaf(SB), NOSPLIT|NOFRAME, $0-0
	NOP	SP // vet cannot follow what is done with the return address
	IF_ASKED
record:
	ENTER
asked:
	UNLESS_YIELD(0(SP))
	MOVQ	R12, 0(SP)
	MOVQ	·preemptAddress(SB), R12
	JMP	R12

// probeInside changes only R12, which the stub has pushed.
TEXT ·probeInside(SB), NOSPLIT|NOFRAME, $0-0
	NOP	SP
	PUSHFQ
	PUSHQ	R13
	IF_ASKED
record:
	CALL	·probeEntry(SB)
	POPQ	R13
	POPFQ
	RET
	PUSHFQ // never runs: see LEAVE
	PUSHQ	R13
asked:
	UNLESS_YIELD(16(SP))
	// With no register to spare, "return" to asyncPreempt.
	XCHGQ	R12, 24(SP)
	MOVQ	·preemptAddress(SB), R13
	MOVQ	R13, 16(SP)
	POPQ	R13
	POPFQ
	RET

// probeSlow moves to the lane's stack, since the goroutine's may be nearly spent.
// The call is indirect so that the linker does not charge it to the goroutine's.
// Raising m.locks forbids preemption, which even a nosplit function allows in its prologue.
TEXT probeSlow<>(SB), NOSPLIT|NOFRAME, $0-0
	PUSHQ	AX
	MOVQ	const_gM(R14), AX
	INCL	const_mLocks(AX)
	POPQ	AX
	MOVQ	SP, lane_savedSP(R13)
	LEAQ	(const_laneSize-16)(R13), SP
	CALL	*saveAndCallAddress<>(SB)
	MOVQ	lane_savedSP(R13), SP
	MOVQ	const_gM(R14), R12
	DECL	const_mLocks(R12)
	RET

DATA	saveAndCallAddress<>(SB)/8, $saveAndCall<>(SB)
GLOBL	saveAndCallAddress<>(SB), NOPTR, $8

#define REGISTERS(DO) \
	DO(AX, 32); DO(BX, 40); DO(CX, 48); DO(DX, 56); DO(SI, 64); DO(DI, 72); \
	DO(R8, 80); DO(R9, 88); DO(R10, 96); DO(R11, 104); DO(R13, 112); DO(R15, 120)
#define VECTORS(DO) \
	DO(X0, 128); DO(X1, 144); DO(X2, 160); DO(X3, 176); DO(X4, 192); DO(X5, 208); \
	DO(X6, 224); DO(X7, 240); DO(X8, 256); DO(X9, 272); DO(X10, 288); DO(X11, 304); \
	DO(X12, 320); DO(X13, 336); DO(X14, 352); DO(X15, 368)
#define SAVE(r, at) MOVQ r, at(SP)
#define LOAD(r, at) MOVQ at(SP), r
#define SAVE_VECTOR(r, at) MOVUPS r, at(SP)
#define LOAD_VECTOR(r, at) MOVUPS at(SP), r

TEXT saveAndCall<>(SB), NOSPLIT, $384-0
	REGISTERS(SAVE)
	VECTORS(SAVE_VECTOR)
	MOVQ	AX, CX
	MOVQ	R13, AX
	MOVQ	R12, BX
	MOVQ	(BP), DI
	XORPS	X15, X15
	MOVQ	·slowFunc(SB), DX
	MOVQ	(DX), R12
	CALL	R12
	VECTORS(LOAD_VECTOR)
	REGISTERS(LOAD)
	RET

// func recordEntry(word uint32)
TEXT ·recordEntry(SB), NOSPLIT|NOFRAME, $0-4
	MOVL	word+0(FP), R12
	JMP	·probeEntry(SB)

// func recordExit(word uint32)
TEXT ·recordExit(SB), NOSPLIT|NOFRAME, $0-4
	MOVL	word+0(FP), R12
	JMP	·probeExit(SB)

// func addresses() (entry, exit, leaf, inside uintptr)
TEXT ·addresses(SB), NOSPLIT, $0-32
	LEAQ	·probeEntry(SB), AX
	MOVQ	AX, entry+0(FP)
	LEAQ	·probeExit(SB), AX
	MOVQ	AX, exit+8(FP)
	LEAQ	·probeLeaf(SB), AX
	MOVQ	AX, leaf+16(FP)
	LEAQ	·probeInside(SB), AX
	MOVQ	AX, inside+24(FP)
	RET
