//go:build linux

package e2e_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/arch/arm64/arm64asm"
	"golang.org/x/arch/x86/x86asm"

	"github.com/contrail/contrail/internal/functab"
	"github.com/contrail/contrail/internal/goruntime"
	"github.com/contrail/contrail/internal/inspect"
	"github.com/contrail/contrail/internal/pattern"
	"github.com/contrail/contrail/internal/plan"
	"github.com/contrail/contrail/logwriter"
)

const (
	module = "github.com/contrail/contrail"
	writer = module + "/logwriter."

	// A patched function leaves 800 bytes of the stack's reserve, less at most 136
	// if it has no stack check. A stub takes up to 32.
	reserve = 800 - 136 - 32
)

// indirectCalls says where the calls through package logwriter's variables lead.
var indirectCalls = map[string]string{
	"saveAndCall":               writer + "slow",
	writer + "slow":             writer + "(*lane).function",
	writer + "(*lane).unwind":   writer + "(*lane).function",
	writer + "(*lane).function": writer + "(*lane).turnOver",
}

// A proof follows every call and jump from some function in a built binary.
type proof struct {
	*inspect.Binary
	verdicts []plan.Verdict
	depths   map[int]int
	pinned   bool // what is being visited runs with m.locks raised; otherwise only assembly has no safe point
	faults   []string
}

func newProof(t *testing.T, path string) *proof {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	info, _ := file.Stat()
	b, err := inspect.Read(file, info.Size())
	if err != nil {
		t.Fatal(err)
	}
	return &proof{Binary: b, verdicts: b.Survey(), depths: map[int]int{}}
}

// from returns the most stack that a call of any function with the symbol can take.
func (p *proof) from(symbol string) (depth int) {
	found := false
	for i := range p.Table.Len() {
		if f := p.Table.Func(i); f.Symbol() == symbol && !f.IsWrapper() {
			depth, found = max(depth, p.visit(i)), true
		}
	}
	if !found {
		p.faults = append(p.faults, "there is no "+symbol)
	}
	return depth
}

func (p *proof) visit(i int) int {
	f := p.Table.Func(i)
	name := f.Symbol()
	fault := func(format string, args ...any) { p.faults = append(p.faults, name+" "+fmt.Sprintf(format, args...)) }
	if depth, seen := p.depths[i]; seen {
		if depth < 0 {
			fault("is recursive")
		}
		return depth
	}
	p.depths[i] = -1
	// The fallback clock is the only part of the runtime that a probe may call,
	// which rules out morestack, allocation, panics, write barriers and the race
	// detector.
	clock := strings.HasPrefix(name, "runtime.nanotime")
	if !clock && !strings.HasPrefix(name, module) && name != "probeSlow" && name != "saveAndCall" {
		fault("is reachable")
		p.depths[i] = 0
		return 0
	}
	if p.verdicts[i].Reason == plan.Traceable {
		fault("can be patched")
	}
	var frame, size int
	for end, depth := range f.StackDepths() {
		frame, size = max(frame, int(depth)), int(end)
	}
	if !f.IsAssembly() && !p.pinned {
		fault("has an asynchronous safe point")
	}
	deepest := 0
	targets, indirect := p.transfers(f, size)
	for _, target := range targets {
		if j := p.Table.Starting(target); j >= 0 {
			deepest = max(deepest, p.visit(j))
		} else {
			fault("jumps to %#x, which is no function", target)
		}
	}
	// probeSlow leaves the goroutine's stack, and the clock calls the kernel's vDSO.
	// The probes of leaves may end by yielding, with the registers as the function had them.
	if callee, known := indirectCalls[name]; known && indirect {
		deepest = max(deepest, p.from(callee))
	} else if indirect && name != "probeSlow" && name != writer+"probeLeaf" && name != writer+"probeInside" && !clock {
		fault("makes an indirect call")
	}
	p.depths[i] = 8 + frame + deepest
	return p.depths[i]
}

// pinsThread reports whether probeSlow raises m.locks before its call and lowers
// it after. The runtime preempts no thread with that count above zero.
func (p *proof) pinsThread() bool {
	found, missing := p.Lookup("probeSlow")
	if missing != "" {
		return false
	}
	up, call, down := fmt.Sprintf("inc dword ptr [rax+%#x]", goruntime.MLocks), "call", fmt.Sprintf("dec dword ptr [r12+%#x]", goruntime.MLocks)
	if _, arm := p.Arch.(plan.ARM64); arm {
		store := fmt.Sprintf("#0x1;str w20, [x19,#%d]", goruntime.MLocks)
		up, call, down = "add x20, x20, "+store, "blr", "sub x20, x20, "+store
	}
	var listing []string
	for code := p.Text[found[0].Entry:found[0].End]; len(code) > 0; {
		if _, arm := p.Arch.(plan.ARM64); arm {
			in, _ := arm64asm.Decode(code)
			listing, code = append(listing, arm64asm.GNUSyntax(in)), code[4:]
		} else {
			in, _ := x86asm.Decode(code, 64)
			listing, code = append(listing, x86asm.IntelSyntax(in, 0, nil)), code[max(in.Len, 1):]
		}
	}
	return pattern.Match("*"+up+"*"+call+"*"+down+"*ret*", strings.Join(listing, ";"))
}

// transfers returns where f calls or jumps outside itself.
func (p *proof) transfers(f functab.Func, size int) (targets []uint32, indirect bool) {
	code := p.Text[f.Entry:][:size]
	add := func(offset int, call bool) {
		if call || offset < 0 || offset >= size {
			targets = append(targets, uint32(int(f.Entry)+offset))
		}
	}
	_, arm := p.Arch.(plan.ARM64)
	for at := 0; at < size; {
		if arm {
			in, _ := arm64asm.Decode(code[at:])
			indirect = indirect || in.Op == arm64asm.BLR || in.Op == arm64asm.BR
			if distance, ok := in.Args[0].(arm64asm.PCRel); ok && binary.LittleEndian.Uint32(code[at:])&0x7c000000 == 0x14000000 {
				add(at+int(distance), in.Op == arm64asm.BL)
			}
			at += 4
			continue
		}
		in, err := x86asm.Decode(code[at:], 64)
		if code[at] == 0xc4 { // GOAMD64=v3's shifts between registers, which x86asm may not know
			in, err = x86asm.Inst{Len: 5}, nil
			if code[at+4]>>6 != 3 {
				in, err = x86asm.Decode(append([]byte{0x8b}, code[at+4:]...), 64)
				in.Len += 3
			}
		}
		if err != nil {
			p.faults = append(p.faults, fmt.Sprintf("%s+%#x: %v", f.Symbol(), at, err))
			break
		}
		if distance, ok := in.Args[0].(x86asm.Rel); ok {
			add(at+in.Len+int(distance), in.Op == x86asm.CALL)
		} else if in.Op == x86asm.CALL || in.Op == x86asm.JMP {
			indirect = true
		}
		at += in.Len
	}
	return targets, indirect
}

// proveProbes checks that nothing a probe can reach has a stack check or an
// asynchronous safe point, allocates, panics or overdraws a stack.
func proveProbes(t *testing.T, path string) {
	t.Helper()
	p := newProof(t, path)
	own := max(p.from(writer+"probeEntry"), p.from(writer+"probeExit"), p.from(writer+"probeInside"))
	if _, arm := p.Arch.(plan.ARM64); !arm {
		own = max(own, p.from(writer+"probeLeaf"))
	}
	p.pinned = p.pinsThread()
	lane := p.from("saveAndCall")
	t.Logf("%d functions; %d bytes of the goroutine's stack and %d of the lane's", len(p.depths), own, lane)
	if own > reserve || lane > logwriter.ProbeStack {
		t.Errorf("the limits are %d and %d bytes", reserve, logwriter.ProbeStack)
	}
	for _, fault := range p.faults {
		t.Error(fault)
	}
}

func TestProofRejectsOrdinaryCode(t *testing.T) {
	p := newProof(t, plain.build(t, "./testdata/subject"))
	p.from(module + "/agent.ReadStatus")
	for _, want := range []string{"runtime.morestack_noctxt is reachable", "ReadStatus has an asynchronous safe point", "makes an indirect call"} {
		if !slices.ContainsFunc(p.faults, func(fault string) bool { return strings.HasSuffix(fault, want) }) {
			t.Errorf("no fault says %q among %q", want, p.faults)
		}
	}
}
