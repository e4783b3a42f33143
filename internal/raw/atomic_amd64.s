#include "textflag.h"

// func Load(p *uint64) uint64
TEXT ·Load(SB), NOSPLIT, $0-16
	MOVQ	p+0(FP), AX
	MOVQ	(AX), AX
	MOVQ	AX, ret+8(FP)
	RET

// func CompareAndSwap(p *uint64, old, next uint64) bool
TEXT ·CompareAndSwap(SB), NOSPLIT, $0-25
	MOVQ	p+0(FP), BX
	MOVQ	old+8(FP), AX
	MOVQ	next+16(FP), CX
	LOCK
	CMPXCHGQ	CX, (BX)
	SETEQ	ret+24(FP)
	RET

// func Fence()
TEXT ·Fence(SB), NOSPLIT, $0-0
	MFENCE
	LFENCE
	RET
