#include "textflag.h"

// func Load(p *uint64) uint64
TEXT ·Load(SB), NOSPLIT, $0-16
	MOVD	p+0(FP), R0
	LDAR	(R0), R0
	MOVD	R0, ret+8(FP)
	RET

// func Store(p *uint64, v uint64)
TEXT ·Store(SB), NOSPLIT, $0-16
	MOVD	p+0(FP), R0
	MOVD	v+8(FP), R1
	STLR	R1, (R0)
	RET

// func CompareAndSwap(p *uint64, old, next uint64) bool
TEXT ·CompareAndSwap(SB), NOSPLIT, $0-25
	MOVD	p+0(FP), R0
	MOVD	old+8(FP), R1
	MOVD	next+16(FP), R2
again:
	LDAXR	(R0), R3
	CMP	R1, R3
	BNE	done
	STLXR	R2, (R0), R3
	CBNZ	R3, again
done:
	CSET	EQ, R0
	MOVB	R0, ret+24(FP)
	RET

// func Fence()
TEXT ·Fence(SB), NOSPLIT, $0-0
	DSB	$0xb // inner shareable
	ISB	$15
	RET
