package logwriter

import (
	"unsafe"

	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/records"
)

// A Brake stops a sudden burst of calls from overwriting the whole ring before the
// governor, which may have to wait for a P, can unpatch anything.
//
// Once writers have filled so many buffers since the last ReleaseBrake, every probe
// takes the slow path. There, a writer looks through each buffer that it fills for
// functions that are called too often. It marks those as muted and writes a brake
// record, after which their probes record nothing.
type Brake struct {
	Buffers uint64 // 0 for no brake
	// Interval is the ticks from one record of a function to its next, on average,
	// below which it is called too often.
	Interval uint64
	// States has a byte for each id, which the brake changes from Patched to Muted.
	States         uintptr
	Patched, Muted byte
	// Spared tells for each id whether it must not be muted.
	Spared []bool
}

// packBrake packs the record that says that a function has just been muted. It
// borrows the kind of a Pid record, which a buffer has no other use for.
//
//go:nosplit
//go:norace
func packBrake(id uint32) records.Packed {
	return records.Packed{Lo: records.Word(id)<<8 | records.Word(records.KindPID)<<1 | 1}
}

// Braking reports whether the brake is on.
func (s *Session) Braking() bool { return raw.Load(&s.braking) != 0 }

// ReleaseBrake starts the count of buffers anew. If the brake was on, the caller
// has unpatched the functions that it muted.
func (s *Session) ReleaseBrake(wasOn bool) {
	if raw.Store(&s.filled, 0); wasOn {
		raw.Store(&s.braking, 0)
	}
}

//go:nosplit
//go:norace
func byteAt(table uintptr, id uint32) *byte { return (*byte)(raw.Pointer(table + uintptr(id))) }

//go:nosplit
//go:norace
func (s *Session) muted(id uint32) bool {
	return s.braking != 0 && *byteAt(s.config.Brake.States, id) == s.config.Brake.Muted
}

// count notes that a buffer has filled, and reports whether the brake is on.
//
//go:nosplit
//go:norace
func (s *Session) count() bool {
	filled := raw.Load(&s.filled) + 1
	raw.CompareAndSwap(&s.filled, filled-1, filled) // a race only delays the brake
	if s.config.Brake.Buffers == 0 || filled < s.config.Brake.Buffers {
		return false
	}
	// All lanes must be off the fast path before any function is muted, or one
	// call's entry could be recorded with another's exit. See lane.arm.
	raw.Store(&s.braking, 1)
	raw.Fence()
	for cpu := range uintptr(raw.Load(&s.lanesUsed)) {
		(*lane)(raw.Pointer(lanes + cpu<<laneShift)).limit = 0
	}
	raw.Fence()
	return true
}

// A tally counts the records of one function in a buffer. A lane has a few, and
// functions that share one wear each other's counts down.
type tally struct{ id, count uint32 }

const tallies = 32

//go:nosplit
//go:norace
func (l *lane) tally(i uint32) *tally {
	return (*tally)(unsafe.Add(unsafe.Pointer(&l.tallies), i%tallies*8))
}

// tallyBuffer counts the records in the lane's full buffer.
//
//go:nosplit
//go:norace
func (l *lane) tallyBuffer() {
	l.tallies = [tallies]tally{}
	for at, _ := l.buffer.Bounds(); at < l.pos; at += records.FunctionSize {
		word := records.Word(*raw.Word(at))
		if word&1 != 0 {
			if at += 8; uint8(word) == uint8(records.KindCustomEvent)<<1|1 {
				at += (uintptr(uint32(word>>8)) + 7) &^ 7
			}
			continue
		}
		switch t := l.tally(word.FuncID()); {
		case t.id == word.FuncID():
			t.count++
		case t.count > 0:
			t.count--
		default:
			t.id = word.FuncID()
		}
	}
}

// muteHot mutes the functions that the tallies show to be called too often. It
// follows the first record in a new buffer, which gives its records their time.
//
//go:nosplit
//go:norace
func (l *lane) muteHot() {
	brake := &current.config.Brake
	for i := range uint32(tallies) {
		t := l.tally(i)
		if t.count < 8 || uint64(t.count)*brake.Interval <= l.tallied || *byteAt(uintptr(unsafe.Pointer(unsafe.SliceData(brake.Spared))), t.id) != 0 {
			continue
		}
		if state := byteAt(brake.States, t.id); *state == brake.Patched && current.braking != 0 && l.WriteMetadata(packBrake(t.id)) {
			*state = brake.Muted
		}
	}
}
