package trace

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"
)

// Order is the order in which [Trace.Records] yields.
type Order uint8

const (
	// ByTime merges all goroutines. Each keeps its own order, even where its clock went back.
	ByTime Order = iota
	// AsStored gives a YAML or basic-mode log in the order of the file, and any
	// other log, or a filtered one, one goroutine after another.
	AsStored
)

// Records yields the entries, exits and events that f keeps. Contrail's own
// notes are not among them, but for the program's events and tags.
//
// Records come in batches, each valid until the next. Another core reads ahead
// while the caller works on one.
func (t *Trace) Records(f Filter, order Order) iter.Seq[[]Record] {
	return func(yield func([]Record) bool) {
		const batchSize, batches = 2048, 4
		m := &merger{sieve: t.newSieve(f), full: make(chan []Record, batches), free: make(chan []Record, batches)}
		for range batches - 1 {
			m.free <- make([]Record, 0, batchSize)
		}
		m.out = make([]Record, 0, batchSize)
		go m.run(t, order)
		defer func() {
			close(m.free)
			for range m.full { // wait for the reader to end
			}
		}()
		for batch := range m.full {
			if !yield(batch) {
				return
			}
			m.free <- batch[:0]
		}
	}
}

// A merger fills batches of records from cursors.
type merger struct {
	sieve      *sieve
	out        []Record
	full, free chan []Record
	idle       []*cursor
}

func (m *merger) run(t *Trace, order Order) {
	defer close(m.full)
	goroutines := t.selected(m.sieve.Filter)
	var ok bool
	switch {
	case order == ByTime:
		ok = m.byTime(goroutines)
	case t.runs != nil && m.sieve.keepsAll() && len(goroutines) == len(t.Goroutines):
		ok = m.byRuns(t)
	default:
		ok = m.oneByOne(goroutines)
	}
	if ok && len(m.out) > 0 {
		m.full <- m.out
	}
}

// take moves a cursor's next record out, and reports whether the caller wants more.
func (m *merger) take(c *cursor) (ok bool) {
	m.out = append(m.out, c.buffer[c.next])
	if c.next++; len(m.out) < cap(m.out) {
		return true
	}
	m.full <- m.out
	m.out, ok = <-m.free
	return ok
}

// open returns a cursor on g, one of about as many as peers that are in use at once.
func (m *merger) open(g *Goroutine, peers int) *cursor {
	var c *cursor
	if n := len(m.idle); n > 0 {
		c, m.idle = m.idle[n-1], m.idle[:n-1]
	} else {
		c = newCursor(m.sieve)
	}
	const buffered = 1 << 13 // records in all cursors, so that they stay in the cache
	c.begin(g, min(max(buffered/(peers+1), 4), 512))
	return c
}

func (m *merger) drain(c *cursor) bool {
	for c.fill() {
		if !m.take(c) {
			return false
		}
	}
	m.idle = append(m.idle, c)
	return true
}

func (m *merger) oneByOne(goroutines []*Goroutine) bool {
	for _, g := range goroutines {
		if !m.drain(m.open(g, 0)) {
			return false
		}
	}
	return true
}

func (m *merger) byRuns(t *Trace) bool {
	cursors := make([]*cursor, len(t.Goroutines))
	for i := range cursors {
		cursors[i] = m.open(&t.Goroutines[i], len(cursors))
	}
	for _, r := range t.runs {
		c := cursors[t.search(uint64(r.thread), r.process)]
		for left := r.count; left > 0 && c.fill(); {
			if c.buffer[c.next].Kind != Abandon {
				left--
			}
			if !m.take(c) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(cursors, func(c *cursor) bool { return !m.drain(c) })
}

// A head stands in the heap for a goroutine, with the time of its next record.
type head struct{ time, index uint64 }

// precedes returns 1 if h comes before other, or else 0. It has no branch, since
// none could be predicted.
func (h head) precedes(other head) int {
	_, borrow := bits.Sub64(h.index, other.index, 0)
	_, borrow = bits.Sub64(h.time, other.time, borrow)
	return int(borrow)
}

// byTime opens a goroutine only when its turn comes, so memory goes by how many
// are alive at once.
func (m *merger) byTime(waiting []*Goroutine) bool {
	// A call resumed from a part that was not read starts before its goroutine's first record.
	first := func(g *Goroutine) uint64 {
		if g.trace.sources[g.Blocks[0].File].holes > 0 {
			return 0
		}
		return g.Start
	}
	slices.SortStableFunc(waiting, func(a, b *Goroutine) int { return cmp.Compare(first(a), first(b)) })
	var heap []head
	var due uint64 // when the first of waiting begins
	cursors := make([]*cursor, len(m.sieve.trace.Goroutines))
	for len(waiting) > 0 || len(heap) > 0 {
		if len(waiting) > 0 && (len(heap) == 0 || due <= heap[0].time) {
			c := m.open(waiting[0], len(heap))
			if c.fill() {
				cursors[waiting[0].Index], heap = c, append(heap, head{c.buffer[0].Time, uint64(waiting[0].Index)})
				siftUp(heap, len(heap)-1)
			} else {
				m.idle = append(m.idle, c)
			}
			if waiting = waiting[1:]; len(waiting) > 0 {
				due = first(waiting[0])
			}
			continue
		}
		c := cursors[heap[0].index]
		if !m.take(c) {
			return false
		}
		if c.fill() {
			replaceTop(heap, head{c.buffer[c.next].Time, heap[0].index})
			continue
		}
		last := heap[len(heap)-1]
		if m.idle, heap = append(m.idle, c), heap[:len(heap)-1]; len(heap) > 0 {
			replaceTop(heap, last)
		}
	}
	return true
}

// The heap is written out because container/heap costs a call for each comparison.

func siftUp(heap []head, i int) {
	for parent := (i - 1) / 2; i > 0 && heap[i].precedes(heap[parent]) != 0; i, parent = parent, (parent-1)/2 {
		heap[i], heap[parent] = heap[parent], heap[i]
	}
}

// replaceTop takes out the first head and puts in h.
func replaceTop(heap []head, h head) {
	i := 0
	for child := 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) {
			child += heap[child+1].precedes(heap[child])
		}
		if h.precedes(heap[child]) != 0 {
			break
		}
		heap[i] = heap[child]
	}
	heap[i] = h
}
