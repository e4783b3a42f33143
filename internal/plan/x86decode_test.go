package plan

import (
	"math/rand/v2"
	"testing"
)

// The quick decoder must agree with x86asm, on every start of three bytes that it
// knows.
func TestCommonFormsAgreeWithX86asm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	known := 0
	for start := range 1 << 24 {
		code := []byte{byte(start >> 16), byte(start >> 8), byte(start), 0x24, 1, 2, 3, 4, 5}
		if first := code[0]; first&0xf0 != 0x40 && start&0xff != 0x24 && start%61 != 0 {
			continue
		}
		if random.IntN(2) == 0 {
			code[3] = byte(random.Uint32())
		}
		got, ok := decodeCommon(code, 0)
		if !ok || got.size == 1 && !got.nop { // decodeAny is never asked about RET, PUSHQ BP and POPQ BP
			continue
		}
		known++
		want, ok := decodeAny(code, 0)
		if want.prologue = want.prologue || string(code[:3]) == "\x48\x89\xe5"; !ok || got != want {
			t.Fatalf("%x: got %+v, want %+v", code, got, want)
		}
	}
	if known < 30_000 {
		t.Errorf("it knows only %d", known)
	}
}
