package logwriter

import (
	"math"
	"unsafe"

	"github.com/contrail/contrail/bufferqueue"
	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/records"
)

// maxDelta is the longest step that a function record takes, as in XRay.
const maxDelta = math.MaxInt32

//go:nosplit
//go:norace
func packSwitch(goroutine, tsc uint64) records.Packed {
	return records.Packed{Lo: records.Word(goroutine<<8 | 1), Hi: records.Word(tsc)}
}

// UnpackSwitch reads a switch record, which says which goroutine runs from the time
// tsc on. It is a NewBuffer record whose spare bytes hold the rest of the id, and the time.
func UnpackSwitch(p records.Packed) (goroutine, tsc uint64) { return uint64(p.Lo >> 8), uint64(p.Hi) }

// An FDRLogWriter writes records into one buffer. Each method writes all that it
// is given and publishes it at once, or writes nothing and returns false: when
// there is no buffer, no room, or the buffer's queue has been finalized.
//
// The zero value has no buffer. A writer belongs to one thread at a time.
type FDRLogWriter struct {
	pos       uintptr // where the next record goes
	last      uint64  // the time that the next delta counts from
	goroutine uint64  // whose records these are; 0 calls for a switch record
	buffer    bufferqueue.Buffer
	end       uintptr
}

// Reset makes w write into b, which is empty, or into nothing if b is 0.
//
//go:nosplit
//go:norace
func (w *FDRLogWriter) Reset(b bufferqueue.Buffer) {
	w.buffer, w.goroutine, w.pos, w.end = b, 0, 0, 0
	if b != 0 {
		w.pos, w.end = b.Bounds()
	}
}

// WriteFunction writes a function record of a goroutine, whose id is not 0, at
// the time tsc. Before it goes a switch record if the goroutine has changed, or a
// TSCWrap if time has stepped back or too far. An EntryArg is followed by arg.
//
//go:nosplit
//go:norace
func (w *FDRLogWriter) WriteFunction(goroutine uint64, kind records.FunctionKind, id uint32, tsc, arg uint64) bool {
	var lead, other uintptr
	if goroutine != w.goroutine || tsc-w.last > maxDelta {
		lead = records.MetadataSize
	}
	if other = lead; kind == records.EntryArg {
		other += records.MetadataSize
	}
	if !w.fits(other + records.FunctionSize) {
		return false
	}
	if lead != 0 {
		w.setContext(goroutine, tsc)
	}
	stable := w.pos
	*raw.Word(w.pos) = uint64(records.FunctionWord(kind, id, uint32(tsc-w.last)))
	w.pos += records.FunctionSize
	w.last = tsc
	if kind == records.EntryArg {
		w.put(records.PackCallArg(arg))
	}
	if kind != records.Entry {
		stable = w.pos
	} else if lead == 0 {
		stable = uintptr(w.buffer.Fill().Stable)
	}
	w.publish(stable, other)
	return true
}

// WriteMetadata writes any number of metadata records.
//
//go:nosplit
//go:norace
func (w *FDRLogWriter) WriteMetadata(list ...records.Packed) bool {
	size := uintptr(len(list)) * records.MetadataSize
	if !w.fits(size) {
		return false
	}
	for _, p := range list {
		w.put(p)
	}
	w.publish(w.pos, size)
	return true
}

// eventSize returns the most bytes that an event takes in a buffer.
func eventSize(label, data int) int { return 2*records.MetadataSize + (2+label+data+7)&^7 }

// WriteEvent writes a custom event whose payload is a labelled note of the given
// kind, such as records.NoteTag. The label is at most records.MaxLabel bytes.
// Probes never write events.
//
//go:norace
func (w *FDRLogWriter) WriteEvent(goroutine, tsc uint64, kind byte, label, data string) bool {
	size := uintptr(eventSize(len(label), len(data)))
	if goroutine == w.goroutine {
		size -= records.MetadataSize
	}
	if !w.fits(size) {
		return false
	}
	end := w.pos + size
	if goroutine != w.goroutine {
		w.setContext(goroutine, tsc)
	}
	payload := unsafe.Slice((*byte)(raw.Pointer(w.pos+records.MetadataSize)), 2+len(label)+len(data))
	w.put(records.PackCustomEvent(uint32(len(payload)), tsc, 0))
	payload[0], payload[1] = kind, byte(len(label))
	copy(payload[2:], label)
	copy(payload[2+len(label):], data)
	w.pos = end
	w.publish(end, size)
	return true
}

// RetractEntry unpublishes the last record if it is the goroutine's plain entry
// into id, and reports whether it did. The caller then reads the clock and calls
// EraseEntry or WriteFunction, which publishes the entry again. In that order, an
// entry that a reader has seen to be older than the threshold is never erased.
//
//go:nosplit
//go:norace
func (w *FDRLogWriter) RetractEntry(goroutine uint64, id uint32) bool {
	// Room for a TSCWrap and the exit, so that WriteFunction cannot fail.
	if goroutine != w.goroutine || !w.fits(records.MetadataSize+records.FunctionSize) {
		return false
	}
	fill, entry := w.buffer.Fill(), w.pos-records.FunctionSize
	if uint64(entry) < fill.Stable || uint32(*raw.Word(entry)) != uint32(records.FunctionWord(records.Entry, id, 0)) {
		return false
	}
	raw.Store(&fill.Extent, uint64(entry))
	return true
}

// EraseEntry drops the entry that RetractEntry took back.
//
//go:nosplit
//go:norace
func (w *FDRLogWriter) EraseEntry() {
	w.pos -= records.FunctionSize
	w.last -= uint64(records.Word(*raw.Word(w.pos)).Delta())
	w.buffer.Fill().Erased++
}

//go:nosplit
//go:norace
func (w *FDRLogWriter) fits(size uintptr) bool {
	return w.buffer != 0 && size <= w.end-w.pos && !w.buffer.Finalized()
}

//go:nosplit
//go:norace
func (w *FDRLogWriter) setContext(goroutine, tsc uint64) {
	if goroutine != w.goroutine {
		w.put(packSwitch(goroutine, tsc))
	} else {
		w.put(records.PackTSCWrap(tsc))
	}
	w.goroutine, w.last = goroutine, tsc
}

//go:nosplit
//go:norace
func (w *FDRLogWriter) put(p records.Packed) {
	*raw.Word(w.pos), *raw.Word(w.pos + 8) = uint64(p.Lo), uint64(p.Hi)
	w.pos += records.MetadataSize
}

//go:nosplit
//go:norace
func (w *FDRLogWriter) publish(stable, other uintptr) {
	fill := w.buffer.Fill()
	fill.Other += uint64(other)
	raw.Store(&fill.Stable, uint64(stable))
	raw.Store(&fill.Extent, uint64(w.pos))
}
