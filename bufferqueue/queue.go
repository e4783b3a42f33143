package bufferqueue

import (
	"sync/atomic"
	"unsafe"

	"github.com/contrail/contrail/internal/raw"
)

// Mode says what happens when every buffer has been filled.
type Mode int

const (
	// Overwrite reuses the oldest buffer.
	Overwrite Mode = iota
	// Drain reuses only what a reader has given back with Drained.
	Drain
)

// A Queue is the writers' side of the buffers.
type Queue struct {
	*Pool

	// Fixed.
	mode       Mode
	generation uint64
	private    []byte  // the lines
	lines      uintptr // where private starts
	stride     uintptr // bytes from one line to the next
	mask       uint64  // a line's slots, less one

	// Atomic.
	cpus      uint64 // one more than the highest CPU that has a line in use
	finalized uint64
}

// line is one CPU's queue. Its slots follow it, each holding a Buffer.
type line struct {
	head uint64 // anyone advances it, by compare-and-swap
	tail uint64 // the owner stores it, after the slot
	_    [6]uint64
}

var generations atomic.Uint64

// New makes a queue in mem, which is g.Size() bytes of zeroed, page-aligned
// memory outside the Go heap. The buffers start out dealt among the first cpus CPUs.
func New(mem []byte, g Geometry, mode Mode, cpus int) (*Queue, error) {
	pool, err := Open(mem, g)
	if err != nil {
		return nil, err
	}
	slots := 8
	for slots < g.Buffers {
		slots *= 2
	}
	q := &Queue{Pool: pool, mode: mode, generation: generations.Add(1), mask: uint64(slots - 1)}
	q.stride = unsafe.Sizeof(line{}) + uintptr(slots)*8
	if q.private, err = raw.Map(MaxCPUs * int(q.stride)); err != nil {
		return nil, err
	}
	q.lines = raw.Address(q.private)
	for i := range g.Buffers {
		b := pool.buffer(i)
		d := b.descriptor()
		d.start = uint64(raw.Address(pool.data(i)))
		d.end = d.start + uint64(g.BufferSize)
		d.generation = q.generation
		q.push(i%min(max(cpus, 1), MaxCPUs), b)
	}
	return q, nil
}

// Acquire returns an empty buffer for cpu, or 0 if none is free or the queue is finalized.
//
//go:nosplit
//go:norace
func (q *Queue) Acquire(cpu int) Buffer {
	if raw.Load(&q.finalized) != 0 {
		return 0
	}
	b := q.takeOldest(cpu)
	if b == 0 {
		return 0
	}
	d, l := b.descriptor(), q.ledger(cpu)
	raw.Store(&d.ticket, 0)
	raw.Fence()
	d.fill = Fill{Extent: d.start, Stable: d.start}
	d.before = l.released
	raw.Store(&d.ticket, (l.begun+1)<<16|uint64(cpu))
	raw.Store(&l.begun, l.begun+1)
	return b
}

// takeOldest retries only when another writer has taken a buffer, so some
// writer always makes progress.
//
//go:nosplit
//go:norace
func (q *Queue) takeOldest(cpu int) Buffer {
	for {
		var best Buffer
		var from *line
		var at, age uint64
		for i := range int(raw.Load(&q.cpus)) {
			l := q.line(i)
			head := raw.Load(&l.head)
			if head == raw.Load(&l.tail) {
				continue
			}
			b := Buffer(raw.Load(q.slot(l, head)))
			a := raw.Load(&b.descriptor().age)
			if (best == 0 || a < age || a == age && i == cpu) && q.reusable(b) {
				best, from, at, age = b, l, head, a
			}
		}
		if best == 0 || raw.CompareAndSwap(&from.head, at, at+1) {
			return best
		}
	}
}

// reusable may misjudge a buffer that another writer has just taken; then the
// compare-and-swap that follows fails.
//
//go:nosplit
//go:norace
func (q *Queue) reusable(b Buffer) bool {
	d := b.descriptor()
	if q.mode == Overwrite || d.ticket == 0 {
		return true
	}
	return d.before.Bytes+d.fill.Extent-d.start <= raw.Load(&q.ledger(int(d.ticket&0xffff)).drained)
}

// Release puts cpu's buffer at the tail of its queue. Now is no earlier than any
// record in it. A buffer of another generation is refused.
//
//go:nosplit
//go:norace
func (q *Queue) Release(cpu int, b Buffer, now uint64) bool {
	d := b.descriptor()
	if d.generation != q.generation {
		return false
	}
	t := &q.ledger(cpu).released
	size := d.fill.Extent - d.start
	raw.Store(&t.End, now)
	raw.Store(&t.Records, t.Records+(size-d.fill.Other)/8)
	raw.Store(&t.Erased, t.Erased+d.fill.Erased)
	raw.Store(&t.Bytes, t.Bytes+size)
	raw.Store(&d.age, now)
	q.push(cpu, b)
	return true
}

//go:nosplit
//go:norace
func (q *Queue) push(cpu int, b Buffer) {
	l := q.line(cpu)
	raw.Store(q.slot(l, l.tail), uint64(b))
	raw.Store(&l.tail, l.tail+1)
	raw.Raise(&q.cpus, uint64(cpu)+1)
}

// Drop counts a record that cpu could not store at the time now.
//
//go:nosplit
//go:norace
func (q *Queue) Drop(cpu int, now uint64) {
	l := q.ledger(cpu)
	if l.released.End == 0 {
		raw.Store(&l.released.End, now) // it has had no buffer yet: the gap starts here
	}
	raw.Store(&l.released.LostUntil, max(now, l.released.End))
	raw.Store(&l.dropped, l.dropped+1)
}

// Drained lets writers reuse the buffers within cpu's first bytes bytes.
func (q *Queue) Drained(cpu int, bytes uint64) { raw.Store(&q.ledger(cpu).drained, bytes) }

// Finalize makes Acquire fail from now on, and marks every buffer as finalized.
func (q *Queue) Finalize() {
	raw.Store(&q.finalized, 1)
	for i := range q.geometry.Buffers {
		raw.Store(&q.buffer(i).descriptor().finalized, 1)
	}
}

// Close frees the queues, which no writer may be using. The shared memory stays the caller's.
func (q *Queue) Close() { raw.Unmap(q.private) }

//go:nosplit
//go:norace
func (q *Queue) line(cpu int) *line { return (*line)(raw.Pointer(q.lines + uintptr(cpu)*q.stride)) }

//go:nosplit
//go:norace
func (q *Queue) slot(l *line, n uint64) *uint64 {
	return (*uint64)(unsafe.Add(unsafe.Pointer(l), unsafe.Sizeof(*l)+uintptr(n&q.mask)*8))
}
