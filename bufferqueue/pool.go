package bufferqueue

import (
	"fmt"
	"unsafe"

	"github.com/contrail/contrail/internal/raw"
	"github.com/contrail/contrail/records"
)

// A Pool is the readers' side of the buffers. It only loads, so it works on a
// read-only mapping, and it trusts nothing that it finds there.
type Pool struct {
	mem      []byte
	base     uintptr // where mem starts
	geometry Geometry
}

// Open returns the pool that a Queue of geometry g made in mem, in any process.
func Open(mem []byte, g Geometry) (*Pool, error) {
	if err := g.check(); err != nil {
		return nil, err
	}
	if len(mem) < g.Size() {
		return nil, fmt.Errorf("%d buffers of %d bytes need %d bytes, but there are %d", g.Buffers, g.BufferSize, g.Size(), len(mem))
	}
	return &Pool{mem, raw.Address(mem), g}, nil
}

// Geometry returns the size and number of the buffers.
func (p *Pool) Geometry() Geometry { return p.geometry }

//go:nosplit
//go:norace
func (p *Pool) ledger(cpu int) *ledger {
	return (*ledger)(raw.Pointer(p.base + uintptr(cpu)*unsafe.Sizeof(ledger{})))
}

func (p *Pool) buffer(i int) Buffer {
	return Buffer(p.base + uintptr(ledgersSize) + uintptr(i)*descriptorSize)
}

func (p *Pool) data(i int) []byte {
	return p.mem[p.geometry.dataOffset()+i*p.geometry.BufferSize:][:p.geometry.BufferSize]
}

// Account is one CPU's ledger.
type Account struct {
	Released Totals
	Begun    uint64 // buffers acquired
	Dropped  uint64 // records
	Drained  uint64 // bytes
}

// Accounts appends the ledgers of CPU 0 up to the last one that has written.
func (p *Pool) Accounts(list []Account) []Account {
	cpus := MaxCPUs
	for cpus > 0 && p.ledger(cpus-1).begun|p.ledger(cpus-1).dropped == 0 {
		cpus--
	}
	for cpu := range cpus {
		l := p.ledger(cpu)
		list = append(list, Account{Dropped: raw.Load(&l.dropped), Released: l.released.load(), Begun: raw.Load(&l.begun), Drained: raw.Load(&l.drained)})
	}
	return list
}

// load reads in the opposite order to Release, so End covers what Bytes does.
func (t *Totals) load() Totals {
	return Totals{LostUntil: raw.Load(&t.LostUntil), Bytes: raw.Load(&t.Bytes), Erased: raw.Load(&t.Erased), Records: raw.Load(&t.Records), End: raw.Load(&t.End)}
}

// Listing describes a buffer that has been written to.
type Listing struct {
	CPU     int
	Number  uint64 // its place among its CPU's buffers, from 1
	Before  Totals
	Size    int    // bytes published
	Records uint64 // function records among them; approximate while it is being filled
	Erased  uint64 // calls

	index, stable int
	ticket        uint64
}

// List appends the buffers that have been written to, in no order.
func (p *Pool) List(list []Listing) []Listing {
	for i := range p.geometry.Buffers {
		d := p.buffer(i).descriptor()
		ticket := raw.Load(&d.ticket)
		stable, other := raw.Load(&d.fill.Stable)-d.start, raw.Load(&d.fill.Other)
		size := raw.Load(&d.fill.Extent) - d.start
		l := Listing{
			CPU: int(ticket & 0xffff), Number: ticket >> 16, Before: d.before.load(),
			Size: int(size), Records: (size - min(other, size)) / 8, Erased: raw.Load(&d.fill.Erased),
			index: i, stable: int(min(stable, size)), ticket: ticket,
		}
		if ticket != 0 && ticket == raw.Load(&d.ticket) && l.CPU < MaxCPUs && size <= uint64(p.geometry.BufferSize) && (size|stable)%8 == 0 {
			list = append(list, l)
		}
	}
	return list
}

// Copy copies a listed buffer to dst, which has room for l.Size bytes, and returns the
// part that is true. It fails if the buffer has been reused since it was listed.
func (p *Pool) Copy(dst []records.Word, l Listing) ([]records.Word, bool) {
	d, live := p.buffer(l.index).descriptor(), raw.View[records.Word](p.data(l.index)[:l.Size])
	words := dst[:copy(dst, live)]
	raw.Fence()
	// Past the stable mark the writer may have erased entries and written other
	// records in their place, so keep only entries that still stand.
	n := l.stable / 8
	for n < len(words) && !words[n].IsMetadata() && words[n].Kind() == records.Entry && words[n] == live[n] {
		n++
	}
	raw.Fence()
	return words[:n], raw.Load(&d.ticket) == l.ticket
}
