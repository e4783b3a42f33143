package logwriter

import (
	"unsafe"

	"github.com/contrail/contrail/bufferqueue"
	"github.com/contrail/contrail/internal/goruntime"
	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/records"
	"github.com/contrail/contrail/tsc"
)

// A lane is all that the probes of one P write to. It starts as zeros, which
// send the first probe down the slow path. The rest of its laneSize bytes is the
// stack on which that path runs.
type lane struct {
	FDRLogWriter

	// The fast path writes only while pos is below limit, which leaves room for
	// a switch record and a function record. 0 turns the fast path off.
	limit     uintptr
	owner     uintptr // the goroutine's entry in owners
	key       uint64  // what that entry holds while the goroutine stays here
	threshold uint64
	erased    uintptr // the P's table of erased calls
	mark      uint64  // the low 16 bits of a key: the P's id and keyBit
	cpu       uint64

	began    uint64 // when it took its buffer
	tallied  uint64 // the ticks that the tallies cover; 0 if they are not of the last buffer
	tallies  [tallies]tally
	high     uint64  // the latest time before a backward step
	unwindFP uintptr // see Recovering
	savedSP  uintptr // the goroutine's, during the slow path
}

// keyBit keeps a system stack, whose id is 0, from matching an unused entry of owners.
const keyBit = 1 << 15

// ProbeStack is the bytes of a lane that the slow path may use as its stack.
const ProbeStack = laneSize - int(unsafe.Sizeof(lane{})) - 32

//nolint:unused // the assembly uses them
const (
	maxCPUs      = bufferqueue.MaxCPUs
	gM           = goruntime.GM
	gGoid        = goruntime.GGoid
	gStackLo     = goruntime.GStackLo
	gStackGuard  = goruntime.GStackGuard
	stackPreempt = goruntime.StackPreempt
	mPreemptOff  = goruntime.MPreemptOff
	gSyscallSP   = goruntime.GSyscallSP
	mLocks       = goruntime.MLocks
	mP           = goruntime.MP
	pID          = goruntime.PID
	fillExtent   = unsafe.Offsetof(bufferqueue.Fill{}.Extent)
	fillStable   = unsafe.Offsetof(bufferqueue.Fill{}.Stable)
	fillErased   = unsafe.Offsetof(bufferqueue.Fill{}.Erased)
	fillOther    = unsafe.Offsetof(bufferqueue.Fill{}.Other)
	lanePos      = unsafe.Offsetof(lane{}.pos)
	laneLast     = unsafe.Offsetof(lane{}.last)
	laneGoid     = unsafe.Offsetof(lane{}.goroutine)
	laneBuffer   = unsafe.Offsetof(lane{}.buffer)
)

var (
	// slowFunc lets the assembly call slow with its arguments in registers. A call
	// by name would go through a wrapper, which under -race calls the race detector.
	slowFunc = slow

	// The linker allows a chain of nosplit calls 800 bytes, which is too little under
	// -N -l. Calls through these two start new chains; the lane's stack holds them all.
	functionFunc = (*lane).function
	turnOverFunc = (*lane).turnOver
)

var _ = slowFunc // the assembly uses it, and all that it leads to

// slow does whatever a probe's fast path does not. Word is the low half of the
// function record, arg the first argument register and fp the frame pointer.
//
//go:nosplit
//go:norace
func slow(l *lane, word records.Word, arg uint64, fp uintptr) {
	if word.Kind() > records.EntryArg {
		l.hook(word.Kind(), fp)
	} else if goroutine := goruntime.Goid(); goroutine != 0 {
		functionFunc(l, goroutine, word, arg)
	}
}

// function writes one function record, or erases the call that it ends, changing
// buffers if need be.
//
//go:nosplit
//go:norace
func (l *lane) function(goroutine uint64, word records.Word, arg uint64) {
	kind, id := word.Kind(), word.FuncID()
	if current.muted(id) {
		return
	}
	erasable := kind == records.Exit && l.threshold != 0 && l.holds(goroutine) && l.RetractEntry(goroutine, id)
	now, ok := l.admit(goroutine)
	switch {
	case !ok:
	case erasable && now-l.last < l.threshold:
		l.EraseEntry()
		*(*uint32)(raw.Pointer(l.erased + uintptr(id)*4))++
	case l.WriteFunction(goroutine, kind, id, now, arg):
	case turnOverFunc(l, now) && l.WriteFunction(goroutine, kind, id, now, arg):
		if l.tallied != 0 {
			l.muteHot()
		}
	default:
		current.config.Queue.Drop(int(l.cpu), now)
	}
	if l.limit == 0 {
		l.arm()
	}
}

// holds reports whether the goroutine's last record is this lane's last.
//
//go:nosplit
//go:norace
func (l *lane) holds(goroutine uint64) bool {
	return goroutine == l.goroutine && *raw.Word(l.owner) == l.key
}

// admit readies the lane for a record of the goroutine and returns the time to
// give it. It refuses hidden goroutines.
//
//go:nosplit
//go:norace
func (l *lane) admit(goroutine uint64) (now uint64, ok bool) {
	var earliest uint64
	if !l.holds(goroutine) {
		if isHidden(goroutine) {
			return 0, false
		}
		l.cpu = uint64(uintptr(unsafe.Pointer(l))-lanes) >> laneShift
		l.mark = l.cpu | keyBit
		l.goroutine, l.owner, l.key = 0, ownerAddress(goroutine), goroutine<<16|l.mark
		if was := *raw.Word(l.owner); was != l.key {
			if was>>16 == goroutine {
				from := (*lane)(raw.Pointer(lanes + uintptr(was&(keyBit-1))<<laneShift))
				earliest = max(from.last, from.high) + 1
			}
			*raw.Word(l.owner) = l.key
		}
	}
	if now = max(current.config.Clock.Now(), earliest); now < l.last {
		l.high = max(l.high, l.last)
	}
	return now, true
}

// turnOver swaps the lane's buffer for an empty one, and reports whether there was one.
//
//go:nosplit
//go:norace
func (l *lane) turnOver(now uint64) bool {
	c := &current.config
	raw.Raise(&current.lanesUsed, l.cpu+1)
	if l.tallied = 0; l.buffer != 0 {
		if current.count() {
			l.tallyBuffer()
			l.tallied = now - l.began
		}
		c.Queue.Release(int(l.cpu), l.buffer, max(now, l.last, l.high))
	}
	l.Reset(c.Queue.Acquire(int(l.cpu)))
	l.limit, l.threshold, l.began = 0, c.Threshold, now
	l.erased = current.erased + uintptr(l.cpu%erasedTables)*uintptr(c.Functions)*4
	return l.buffer != 0
}

// arm turns the fast path on, unless the brake is or comes on meanwhile.
//
//go:nosplit
//go:norace
func (l *lane) arm() {
	if l.buffer == 0 || l.goroutine == 0 || current.config.Clock != tsc.Counter || current.braking != 0 {
		return
	}
	l.limit = l.end - (records.MetadataSize + records.FunctionSize) + 1
	if raw.Fence(); raw.Load(&current.braking) != 0 {
		l.limit = 0
	}
}
