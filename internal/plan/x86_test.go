package plan

import (
	"bytes"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/contrail/contrail/internal/functab"
	"github.com/contrail/contrail/internal/goruntime"
)

// ownProgram returns the running test as a program to plan for.
func ownProgram(t *testing.T) *Program {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("needs a binary for linux/amd64")
	}
	pclntab, base := goruntime.Table()
	table, err := functab.Parse(pclntab)
	if err != nil {
		t.Fatal(err)
	}
	program := Running(table, base, new(AMD64))
	return &program
}

// ledger is a Space that notes where each stub starts and which bytes are taken.
type ledger struct {
	*testing.T
	program       *Program
	starts, taken map[uintptr]bool
}

func (l ledger) Reserve(addr uintptr) bool {
	return addr+PageSize <= l.program.Base || addr >= l.program.Base+uintptr(len(l.program.Text))
}

func (l ledger) Write(addr uintptr, code []byte) {
	l.starts[addr] = true
	for at := addr; at < addr+uintptr(len(code)); at++ {
		if l.taken[at] || at/PageSize != addr/PageSize {
			l.Fatalf("the stub at %#x overlaps another, or the end of its page", addr)
		}
		l.taken[at] = true
	}
}

// machine has a table that leads back to its first instruction.
//
//go:noinline
func machine(n int) int {
	for {
		switch n--; n {
		case 0:
			return 11
		case 2:
			return 23
		case 5:
			return n << 9
		case 7:
			return 47
		case 1, 3, 4, 6, 8:
		default:
			return 0
		}
	}
}

// A probe where a case leads would record an entry for each turn of the loop.
func TestSwitchThatLoopsToTheEntry(t *testing.T) {
	program := ownProgram(t)
	f := program.Table.Func(program.Table.Starting(uint32(reflect.ValueOf(machine).Pointer() - program.Base)))
	planner := NewPlanner(program, Probes{}, Preemption{}, ledger{t, program, map[uintptr]bool{}, map[uintptr]bool{}})
	x := new(AMD64).begin(planner, f, 1, 1)
	if !x.decodeAll() || !slices.ContainsFunc(x.insts, x.isSwitch) {
		t.Fatal("machine has no table that the planner can read")
	}
	if early, late := x.entrySites(nil, nil); !x.loops || len(early)+len(late) > 0 {
		t.Errorf("loops is %v, and the entry may go to the instructions %v or %v", x.loops, early, late)
	}
}

// Wherever a thread may be stopped in a patched function, it finds either the
// instruction that was there, or a whole jump to a stub.
func TestEveryInstructionStaysWhole(t *testing.T) {
	program := ownProgram(t)
	space := ledger{t, program, map[uintptr]bool{}, map[uintptr]bool{}}
	base := program.Base
	planner := NewPlanner(program, Probes{base, base, base, base}, program.Preemption(), space)
	planned, overlapping := 0, 0
	for i, verdict := range program.Survey() {
		f := program.Table.Func(i)
		if verdict.Reason != Traceable {
			continue
		}
		stubs := len(space.starts)
		patch, reason := planner.Function(f, 1)
		if reason != Traceable {
			if len(space.starts) != stubs {
				t.Fatalf("%s was refused, and has stubs", f.Name())
			}
			continue
		}
		old, patched := program.code(f), slices.Clone(program.code(f))
		sites := map[int]Site{}
		for _, s := range patch.Sites {
			sites[int(s.At-f.Entry)] = s
			copy(patched[s.At-f.Entry:], s.Bytes())
		}
		for at, size := 0, codeSize(f); at < size; {
			in, ok := decode(old, at)
			if !ok {
				t.Fatalf("%s+%d: unknown instruction", f.Name(), at)
			}
			s, isSite := sites[at]
			end := at + len(s.Bytes())
			switch delete(sites, at); {
			case !isSite && !bytes.Equal(old[at:in.end()], patched[at:in.end()]):
				t.Fatalf("%s+%d has changed, and is no site", f.Name(), at)
			case !isSite:
			case in.class == indirect || in.class == fixed && string(old[at+1:in.end()]) != "\x3b\x66\x10": // a stack check reads only g
				t.Fatalf("%s+%d may fault, and has moved", f.Name(), at)
			case !bytes.Equal(patched[at:end], s.Bytes()):
				t.Fatalf("%s+%d: another jump has overwritten this one", f.Name(), at)
			case !space.starts[base+uintptr(int(f.Entry)+end+distance(patched[end-4:]))]:
				t.Fatalf("%s+%d leads to no stub", f.Name(), at)
			case in.class == call && (patched[at] != opCall || end != in.end()):
				t.Fatalf("%s+%d has a new return address", f.Name(), at)
			case end > in.end() && slices.ContainsFunc(patch.Sites, func(o Site) bool { return o.At > s.At && int(o.At-f.Entry) < end }):
				overlapping++
			}
			at = in.end()
		}
		if planned++; len(sites) > 0 {
			t.Fatalf("%s has a site inside an instruction", f.Name())
		}
	}
	if planned < 1000 || overlapping < 10 {
		t.Errorf("planned only %d functions, with %d jumps that overlap another", planned, overlapping)
	}
}
