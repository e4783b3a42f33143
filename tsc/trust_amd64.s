#include "textflag.h"

// func advancedPower() uint32
TEXT ·advancedPower(SB), NOSPLIT, $0-4
	MOVL	$0, ret+0(FP)
	MOVL	$0x80000000, AX
	CPUID
	CMPL	AX, $0x80000007
	JCS	done
	MOVL	$0x80000007, AX
	CPUID
	MOVL	DX, ret+0(FP)
done:
	RET
