package logwriter

import (
	"unsafe"

	"github.com/contrail/contrail/internal/goruntime"
	"github.com/contrail/contrail/records"
)

// A recovered panic and runtime.Goexit drop frames without running their exits.
// Three probes inside the runtime write those exits. They pass these in place of
// a record's kind.
const (
	// Recovering is the entry of runtime.recovery, where g.sched still points
	// into the top of the stack.
	Recovering records.FunctionKind = iota + 4
	// Recovered is its call of gogo, where g.sched names the frame that goes on.
	Recovered
	// Goexiting is the end of runtime.Goexit, after the deferred calls.
	Goexiting
)

// Frames tells the unwinder which function an address is in.
type Frames struct {
	Text uintptr // the address that Frame.Entry counts from
	List []Frame // every function, by address, and then one that marks the end
	// Patched has a byte for each id, which is 1 while that function is patched.
	Patched []byte
	// FaultSlot is the distance from sigpanic's frame pointer to the return
	// address of a frameless function that faulted.
	FaultSlot uintptr
}

// Frame is one entry of Frames.
type Frame struct {
	Entry     uint32
	ID        uint32 // 0 if it is never patched
	Frameless bool
}

// hook serves those three probes. The first two run on the system stack.
//
//go:nosplit
//go:norace
func (l *lane) hook(kind records.FunctionKind, fp uintptr) {
	g := goruntime.Field(goruntime.Field(goruntime.G(), goruntime.GM), goruntime.MCurg)
	switch kind {
	case Recovering:
		l.unwindFP = goruntime.Field(g, goruntime.GSchedBP)
	case Recovered:
		fp, l.unwindFP = l.unwindFP, 0
		l.unwind(g, fp, goruntime.Field(g, goruntime.GSchedSP)-framePointerBias)
	case Goexiting:
		l.unwind(g, fp, 0)
	}
}

// unwind writes an exit for each patched function that is on g's stack from the
// frame fp outwards and whose frame pointer is below keep. A keep of 0 means all.
//
//go:nosplit
//go:norace
func (l *lane) unwind(g, fp, keep uintptr) {
	goroutine, frames := uint64(goruntime.Field(g, goruntime.GGoid)), current.config.Frames
	lo, hi := goruntime.Field(g, goruntime.GStackLo), goruntime.Field(g, goruntime.GStackHi)
	for slot := uintptr(8); fp >= lo && fp+slot+8 <= hi; {
		outer, pc := goruntime.Field(fp, 0), goruntime.Field(fp, slot)
		f := frames.find(pc)
		// A frameless function is on the stack only if it faulted. The frame
		// pointer skips it, so look at this frame again for its caller.
		faulted := f != nil && f.Frameless && slot == 8 && outer != 0
		if !faulted && (outer == 0 && keep == 0 || keep != 0 && outer >= keep && outer < hi) {
			return
		}
		// A leaf that faulted before its entry probe gets an exit alone, and shows as incomplete.
		if f != nil && frames.patched(f.ID) {
			functionFunc(l, goroutine, records.FunctionWord(records.TailExit, f.ID, 0), 0)
		}
		switch {
		case faulted:
			slot = frames.FaultSlot
		case outer > fp:
			fp, slot = outer, 8
		default:
			fp = 0
		}
	}
	// The chain left the stack, as it can under C frames.
	functionFunc(l, goroutine, records.FunctionWord(records.TailExit, 0, 0), 0)
}

//go:nosplit
//go:norace
func (t *Frames) at(i uintptr) *Frame {
	return (*Frame)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(t.List)), i*unsafe.Sizeof(Frame{})))
}

//go:nosplit
//go:norace
func (t *Frames) find(pc uintptr) *Frame {
	lo, hi := uintptr(0), uintptr(len(t.List)-1)
	if pc-t.Text >= uintptr(t.at(hi).Entry) {
		return nil
	}
	for hi-lo > 1 {
		if mid := (lo + hi) >> 1; uintptr(t.at(mid).Entry) <= pc-t.Text {
			lo = mid
		} else {
			hi = mid
		}
	}
	return t.at(lo)
}

//go:nosplit
//go:norace
func (t *Frames) patched(id uint32) bool {
	return *(*byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(t.Patched)), id)) == 1
}
