package report

import (
	"sync"

	"github.com/contrail/contrail/trace"
)

// cacheLine pads the data of one core, so that it shares no line with another's.
type cacheLine [128]byte

// A ledger is one walk's latencies, by a key of the report's choosing. The walk
// only lists its calls, and another goroutine books them. That keeps two cores
// busy on a single thread's trace, and lets the cache misses of booking overlap.
type ledger struct {
	_ cacheLine
	// The walk's.
	batch []posting
	_     cacheLine

	full, free chan []posting

	// The booking goroutine's.
	keys    Numbering
	entries []*latencies
	calls   Coverage
	_       cacheLine
}

type posting struct {
	key, ticks, self uint64
	state            trace.State
}

func newLedger() *ledger {
	const batchSize, batches = 4096, 4
	l := &ledger{full: make(chan []posting, batches), free: make(chan []posting, batches)}
	for range batches {
		l.free <- make([]posting, 0, batchSize)
	}
	l.batch = <-l.free
	return l
}

func (l *ledger) add(key uint64, c *trace.Call) {
	if l.batch = append(l.batch, posting{key, c.End - c.Start, c.Self, c.State}); len(l.batch) == cap(l.batch) {
		l.swap()
	}
}

// swap stays out of line so that add can be inlined.
//
//go:noinline
func (l *ledger) swap() {
	l.full <- l.batch
	l.batch = <-l.free
}

func (l *ledger) book() {
	for batch := range l.full {
		for i := range batch {
			p := &batch[i]
			n := l.keys.Number(p.key)
			if n == len(l.entries) {
				l.entries = append(l.entries, newLatencies())
			}
			if l.calls[p.state]++; p.state.Complete() {
				l.entries[n].add(p.ticks, p.self)
			} else {
				l.entries[n].Incomplete++
			}
		}
		l.free <- batch[:0]
	}
}

// gather walks a trace with a ledger for each core, and pools them by key.
func gather(t *trace.Trace, f trace.Filter, visitor func(*ledger) trace.Visitor) (map[uint64]pool, Coverage) {
	var ledgers []*ledger
	var booking sync.WaitGroup
	t.Walk(f, func() trace.Visitor {
		l := newLedger()
		ledgers = append(ledgers, l)
		booking.Go(l.book)
		return visitor(l)
	})
	for _, l := range ledgers {
		l.full <- l.batch
		close(l.full)
	}
	booking.Wait()
	pools := make(map[uint64]pool)
	var calls Coverage
	for _, l := range ledgers {
		calls.Add(&l.calls)
		for i, key := range l.keys.Keys {
			pools[key] = append(pools[key], l.entries[i])
		}
	}
	return pools, calls
}
