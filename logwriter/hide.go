package logwriter

import (
	"unsafe"

	"github.com/contrail/contrail/internal/goruntime"
	"github.com/contrail/contrail/internal/raw"
)

// hidden holds the goroutines that do the recorder's own work.
var (
	hidden     [64]uint64
	hiddenUsed uint64 // how many of the slots have ever been taken
)

// Hide keeps the running goroutine out of the trace until show is called, in the
// same frame. If too many are hidden already, it is recorded like any other.
func Hide() (show func()) {
	goroutine := goruntime.Goid()
	for i := range hidden {
		if !raw.CompareAndSwap(&hidden[i], 0, goroutine) {
			continue
		}
		raw.Raise(&hiddenUsed, uint64(i)+1)
		disown(goroutine)
		return func() { raw.CompareAndSwap(&hidden[i], goroutine, 0) }
	}
	return func() {}
}

// disown sends the goroutine's next probes down the slow path.
//
//go:norace
func disown(goroutine uint64) {
	goruntime.Pin()
	if laneCount != 0 {
		*raw.Word(ownerAddress(goroutine)) = 0
	}
	goruntime.Unpin()
}

//go:nosplit
//go:norace
func isHidden(goroutine uint64) bool {
	for i := range uintptr(hiddenUsed) {
		if *(*uint64)(unsafe.Add(unsafe.Pointer(&hidden), i*8)) == goroutine {
			return true
		}
	}
	return false
}
