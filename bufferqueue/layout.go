package bufferqueue

import (
	"fmt"
	"unsafe"

	"github.com/contrail/contrail/internal/raw"
)

// Limits on a queue's geometry.
const (
	MaxCPUs       = 1024
	minBufferSize = 256
	maxBufferSize = 64 << 20
	minBuffers    = 2
	MaxBuffers    = 1 << 16
)

// Geometry is the size and number of a queue's buffers.
type Geometry struct {
	BufferSize int // bytes; a multiple of 8
	Buffers    int
}

// The shared mapping holds the ledgers, the descriptors and then the buffers.
// Rings outlive the process, so a change here needs a new ring version.
const (
	ledgersSize    = MaxCPUs * int(unsafe.Sizeof(ledger{}))
	descriptorSize = unsafe.Sizeof(descriptor{})
)

func (g Geometry) dataOffset() int {
	return raw.RoundUp(ledgersSize+g.Buffers*int(descriptorSize), 4096)
}

// Size returns the bytes of shared memory that a queue of this geometry needs.
func (g Geometry) Size() int { return g.dataOffset() + g.Buffers*g.BufferSize }

// check returns an error if g is out of limits.
func (g Geometry) check() error {
	if g.BufferSize < minBufferSize || g.BufferSize > maxBufferSize || g.BufferSize%8 != 0 {
		return fmt.Errorf("buffer size %d is not a multiple of 8 from %d to %d", g.BufferSize, minBufferSize, maxBufferSize)
	}
	if g.Buffers < minBuffers || g.Buffers > MaxBuffers {
		return fmt.Errorf("buffer count %d is not from %d to %d", g.Buffers, minBuffers, MaxBuffers)
	}
	return nil
}

// Totals is what a CPU had written up to some point.
type Totals struct {
	Bytes   uint64
	Records uint64 // function records stored, less those erased
	Erased  uint64 // calls erased, each of two records
	End     uint64 // the time at which it released its last buffer
	// LostUntil is the time of its last drop. If that is not before End, records
	// between the two are missing.
	LostUntil uint64
}

// ledger is one CPU's account. Its writer stores, and anyone loads.
type ledger struct {
	released Totals // through the last buffer released
	begun    uint64 // buffers acquired
	dropped  uint64
	drained  uint64 // stored by the reader: bytes that it no longer needs
}

// Fill is the part of a descriptor that changes with each record. The buffer's
// writer stores to it with raw.Store, which pairs with the loads in Copy.
type Fill struct {
	Extent uint64 // address of the end of the published records
	Stable uint64 // address up to which they are final; stored before Extent
	Erased uint64 // calls erased
	Other  uint64 // bytes that are not function records
}

// descriptor takes two cache lines, so that no two writers share one.
type descriptor struct {
	fill   Fill
	ticket uint64 // (1 + the CPU's buffers before this) << 16 | CPU; 0 while unused or changing hands
	before Totals

	// Fixed once the queue is made. Addresses are those of the writing process.
	start, end uint64
	generation uint64

	finalized uint64
	age       uint64 // the time of release; 0 if never used
	_         uint64
}

// A Buffer is a handle on one buffer. The zero value is no buffer.
type Buffer uintptr

//go:nosplit
//go:norace
func (b Buffer) descriptor() *descriptor { return (*descriptor)(raw.Pointer(uintptr(b))) }

// Bounds returns the addresses of the buffer's first byte and of the byte after its last.
//
//go:nosplit
//go:norace
func (b Buffer) Bounds() (start, end uintptr) {
	d := b.descriptor()
	return uintptr(d.start), uintptr(d.end)
}

// Fill returns the counters that the writer publishes. They stand at the
// handle's own address, which the probes' assembly relies on.
//
//go:nosplit
//go:norace
func (b Buffer) Fill() *Fill { return (*Fill)(raw.Pointer(uintptr(b))) }

// Finalized reports whether the buffer's queue has been finalized.
//
//go:nosplit
//go:norace
func (b Buffer) Finalized() bool { return b.descriptor().finalized != 0 }
