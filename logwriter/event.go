package logwriter

import (
	"github.com/contrail/contrail/internal/goruntime"
	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/records"
)

// MaxEventSize is the most bytes that an event's label and data hold together.
const MaxEventSize = 4096

// Event writes an event for the running goroutine; see FDRLogWriter.WriteEvent.
// It cuts the label to records.MaxLabel, and the data so that the two fit
// MaxEventSize and an empty buffer.
func Event(kind byte, label, data string) { event(goruntime.Goid(), kind, label, data) }

// ControlGoroutine is the goroutine of the events that Control writes.
const ControlGoroutine = 1 << 47

// Control writes an event that concerns the whole process.
func Control(kind byte, data string) { event(ControlGoroutine, kind, "", data) }

//go:norace
func event(goroutine uint64, kind byte, label, data string) {
	if cpu := goruntime.Pin(); uint64(cpu) < laneCount {
		label = label[:min(len(label), records.MaxLabel, current.maxEvent)]
		data = data[:min(len(data), current.maxEvent-len(label))]
		l := (*lane)(raw.Pointer(lanes + uintptr(cpu)<<laneShift))
		if now, ok := l.admit(goroutine); ok {
			if !l.WriteEvent(goroutine, now, kind, label, data) && (!l.turnOver(now) || !l.WriteEvent(goroutine, now, kind, label, data)) {
				current.config.Queue.Drop(cpu, now)
			}
		}
	}
	goruntime.Unpin()
}
