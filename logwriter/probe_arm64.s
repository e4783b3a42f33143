#include "go_asm.h"
#include "textflag.h"

// A stub calls a probe with the low half of a function record in R16. R28 is g.
// Where a function starts or returns, and at a call, a probe may
// change the flags and the registers that carry no argument: R16, R17, R19 to R24
// and R27. A stub keeps the link register in R25.
//
// The fast path below must write the same bytes as lane.function.

// FIND_LANE leaves the P's lane in R17, or returns.
#define FIND_LANE \
	MOVD	const_gM(g), R17; \
	MOVD	const_mP(R17), R17; \
	CBZ	R17, none; \
	MOVWU	const_pID(R17), R17; \
	MOVD	$·laneCount(SB), R19; \
	LDAR	(R19), R19; \
	CMP	R19, R17; \
	BHS	outside; \
	MOVD	·lanes(SB), R19; \
	ADD	R17<<const_laneShift, R19, R17

// CHECK falls through if there is room and this goroutine wrote the last record
// here and none elsewhere since. It leaves pos in R19 and the fill in R20.
#define CHECK \
	MOVD	const_lanePos(R17), R19; \
	MOVD	lane_limit(R17), R21; \
	CMP	R21, R19; \
	BHS	slow; \
	MOVD	const_laneBuffer(R17), R20; \
	MOVD	const_gGoid(g), R23; \
	MOVD	const_laneGoid(R17), R21; \
	CMP	R21, R23; \
	BNE	switch; \
	MOVD	lane_owner(R17), R21; \
	MOVD	(R21), R21; \
	MOVD	lane_key(R17), R22; \
	CMP	R21, R22; \
	BNE	slow

// NOW leaves the time in R21 and the time since the last record in R22.
#define NOW \
	MRS	CNTVCT_EL0, R21; \
	MOVD	const_laneLast(R17), R22; \
	SUBS	R22, R21, R22

// STAMP adds the delta to the record in R16.
#define STAMP \
	CMP	$const_maxDelta, R22; \
	BHI	slow; \
	MOVD	R21, const_laneLast(R17); \
	ORR	R22<<32, R16

#define PUT \
	MOVD.P	R16, 8(R19); \
	MOVD	R19, const_lanePos(R17)

#define PUBLISH(field, address) \
	ADD	$field, R20, R27; \
	STLR	address, (R27)

// SWITCH writes a switch record for the goroutine in R23, if it last recorded on
// this P, and goes on to put the function record with a delta of 0.
#define SWITCH \
	MOVD	·owners(SB), R21; \
	AND	$(const_ownerCount-1), R23, R22; \
	ADD	R22<<3, R21; \
	MOVD	lane_mark(R17), R22; \
	ORR	R23<<16, R22; \
	MOVD	(R21), R24; \
	CMP	R22, R24; \
	BNE	slow; \
	MOVD	R21, lane_owner(R17); \
	MOVD	R22, lane_key(R17); \
	MOVD	ZR, const_laneGoid(R17); \
	NOW; \
	BLO	slow; \
	MOVD	R21, const_laneLast(R17); \
	MOVD	R23, const_laneGoid(R17); \
	LSL	$8, R23; \
	ADD	$1, R23; \
	STP.P	(R23, R21), 16(R19); \
	MOVD	const_fillOther(R20), R21; \
	ADD	$16, R21; \
	MOVD	R21, const_fillOther(R20); \
	PUBLISH(const_fillStable, R19); \
	B	put

// RARE holds the ways out that write nothing here.
#define RARE \
slow: \
	B	probeSlow<>(SB); \
outside: \
	CMP	$const_maxCPUs, R17; \
	BLO	none; \
	MOVD	R17, ·beyond(SB); \
none: \
	RET

TEXT ·probeEntry(SB), NOSPLIT|NOFRAME, $0-0
	FIND_LANE
	TST	$0x0e, R16 // an argument, or one of the unwinder's hooks
	BNE	slow
	CHECK
	NOW
	STAMP
put:
	PUT
	PUBLISH(const_fillExtent, R19)
	RET
switch:
	SWITCH
	RARE

TEXT ·probeExit(SB), NOSPLIT|NOFRAME, $0-0
	FIND_LANE
	CHECK
	MOVD	lane_threshold(R17), R24
	CBNZ	R24, retract
keep:
	NOW
stamp:
	STAMP
put:
	PUT
	PUBLISH(const_fillStable, R19)
	PUBLISH(const_fillExtent, R19)
	RET
retract:
	SUB	$8, R19, R23
	MOVWU	(R23), R21
	ADD	$2, R21 // makes an entry into the matching exit
	CMP	R21, R16
	BNE	keep
	MOVD	const_fillStable(R20), R21
	CMP	R21, R23
	BLO	keep
	PUBLISH(const_fillExtent, R23)
	NOW
	CMP	R24, R22
	BHS	stamp
	MOVD	R23, const_lanePos(R17)
	MOVWU	4(R23), R21
	MOVD	const_laneLast(R17), R22
	SUB	R21, R22
	MOVD	R22, const_laneLast(R17)
	MOVD	const_fillErased(R20), R21
	ADD	$1, R21
	MOVD	R21, const_fillErased(R20)
	MOVD	lane_erased(R17), R21
	LSR	$4, R16
	MOVWU	(R21)(R16<<2), R22
	ADD	$1, R22
	MOVW	R22, (R21)(R16<<2)
	RET
switch:
	SWITCH
	RARE

// probeInside is probeEntry for the middle of a function: it changes only R16.
// On arm64 it serves every leaf, and the stub itself decides whether to yield.
TEXT ·probeInside(SB), NOSPLIT, $88-0
	STP	(R17, R19), 8(RSP)
	STP	(R20, R21), 24(RSP)
	STP	(R22, R23), 40(RSP)
	STP	(R24, R27), 56(RSP)
	MRS	NZCV, R17
	MOVD	R17, 72(RSP)
	CALL	·probeEntry(SB)
	MOVD	72(RSP), R17
	MSR	R17, NZCV
	LDP	56(RSP), (R24, R27)
	LDP	40(RSP), (R22, R23)
	LDP	24(RSP), (R20, R21)
	LDP	8(RSP), (R17, R19)
	RET

#define COUNT_LOCKS(OP) \
	MOVD	const_gM(g), R19; \
	MOVW	const_mLocks(R19), R20; \
	OP	$1, R20; \
	MOVW	R20, const_mLocks(R19)

// probeSlow moves to the lane's stack, since the goroutine's may be nearly spent.
// The call is indirect so that the linker does not charge it to the goroutine's.
// Raising m.locks forbids preemption, which even a nosplit function allows in its prologue.
TEXT probeSlow<>(SB), NOSPLIT|NOFRAME, $0-0
	COUNT_LOCKS(ADD)
	MOVD	RSP, R19
	MOVD	R19, lane_savedSP(R17)
	MOVD	R30, R24
	ADD	$(const_laneSize-16), R17, R19
	MOVD	R19, RSP
	MOVD	$saveAndCall<>(SB), R19
	CALL	(R19)
	MOVD	lane_savedSP(R17), R19
	MOVD	R19, RSP
	MOVD	R24, R30
	COUNT_LOCKS(SUB)
	RET

#define REGISTERS(DO) \
	DO(R0, R1, 48); DO(R2, R3, 64); DO(R4, R5, 80); DO(R6, R7, 96); DO(R8, R9, 112); \
	DO(R10, R11, 128); DO(R12, R13, 144); DO(R14, R15, 160); DO(R17, R24, 176); DO(R25, R26, 192)
#define VECTORS(DO) \
	DO(F0, F1, 208); DO(F2, F3, 240); DO(F4, F5, 272); DO(F6, F7, 304); \
	DO(F8, F9, 336); DO(F10, F11, 368); DO(F12, F13, 400); DO(F14, F15, 432); \
	DO(F16, F17, 464); DO(F18, F19, 496); DO(F20, F21, 528); DO(F22, F23, 560); \
	DO(F24, F25, 592); DO(F26, F27, 624); DO(F28, F29, 656); DO(F30, F31, 688)
#define SAVE(a, b, at) STP (a, b), at(RSP)
#define LOAD(a, b, at) LDP at(RSP), (a, b)
#define SAVE_VECTOR(a, b, at) FSTPQ (a, b), at(RSP)
#define LOAD_VECTOR(a, b, at) FLDPQ at(RSP), (a, b)

TEXT saveAndCall<>(SB), NOSPLIT, $712-0
	REGISTERS(SAVE)
	VECTORS(SAVE_VECTOR)
	MOVD	R0, R2
	MOVD	R17, R0
	MOVD	R16, R1
	MOVD	(R29), R3
	MOVD	·slowFunc(SB), R26
	MOVD	(R26), R4
	CALL	(R4)
	VECTORS(LOAD_VECTOR)
	REGISTERS(LOAD)
	RET

// func recordEntry(word uint32)
TEXT ·recordEntry(SB), NOSPLIT|NOFRAME, $0-4
	MOVWU	word+0(FP), R16
	B	·probeEntry(SB)

// func recordExit(word uint32)
TEXT ·recordExit(SB), NOSPLIT|NOFRAME, $0-4
	MOVWU	word+0(FP), R16
	B	·probeExit(SB)

// func addresses() (entry, exit, leaf, inside uintptr)
TEXT ·addresses(SB), NOSPLIT, $0-32
	MOVD	$·probeEntry(SB), R0
	MOVD	R0, entry+0(FP)
	MOVD	$·probeInside(SB), R0
	MOVD	R0, leaf+16(FP)
	MOVD	R0, inside+24(FP)
	MOVD	$·probeExit(SB), R0
	MOVD	R0, exit+8(FP)
	RET
