package viewer

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/contrail/contrail/trace"
)

// A reader walks chunks. It belongs to one core.
type reader struct {
	index *index
	// enter, if set, sees every entry. Calls open at the checkpoint come first, with a seq of -1.
	enter func(c *trace.Call, seq int)
	// exit sees the chunk's own calls, and must copy what it keeps.
	exit func(*call)

	call        call
	open        []int // the Seq at each depth
	next        int
	skip, exits int // yet to come
	_           [128]byte
}

func (r *reader) read(l *lane, k *chunk) {
	if k.exits == 0 {
		return
	}
	r.next, r.skip, r.exits = k.first, k.inherited, k.exits
	if v := (trace.Visitor{Enter: r.entered, Exit: r.exited}); k.checkpoint != nil {
		k.checkpoint.Walk(v)
	} else {
		l.goroutine.Walk(v)
	}
}

func (r *reader) entered(c *trace.Call) {
	seq := -1
	if r.skip > 0 {
		r.skip--
	} else {
		seq = r.next
		r.next++
	}
	if r.open = append(r.open[:c.Depth], seq); r.enter != nil {
		r.enter(c, seq)
	}
}

func (r *reader) exited(c *trace.Call) bool {
	if seq := r.open[c.Depth]; seq >= 0 {
		r.index.place(&r.call, c, seq, r.next-1)
		r.exit(&r.call)
	}
	r.exits--
	return r.exits > 0
}

// A piece is a chunk with its lane.
type piece struct {
	*lane
	*chunk
}

// pieces returns the chunks of some lanes that pass a test.
func pieces(lanes []lane, want func(*chunk) bool) []piece {
	var list []piece
	for i := range lanes {
		for j := range lanes[i].chunks {
			if k := &lanes[i].chunks[j]; want(k) {
				list = append(list, piece{&lanes[i], k})
			}
		}
	}
	return list
}

// readAll reads chunks on all cores, each with a reader of its own that prepare has filled in.
func (x *index) readAll(ctx context.Context, list []piece, prepare func(*reader)) error {
	const batch = 32 // neighbours in the list tend to share pages
	var next atomic.Int64
	var wg sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(list)/batch+1) {
		r := &reader{index: x}
		prepare(r)
		wg.Go(func() {
			for ctx.Err() == nil {
				from := int(next.Add(batch)) - batch
				if from >= len(list) {
					return
				}
				for _, p := range list[from:min(from+batch, len(list))] {
					r.read(p.lane, p.chunk)
				}
			}
		})
	}
	wg.Wait()
	return ctx.Err()
}

// scan shows visit the lanes' lasting calls and those of the chunks that pass a
// test, in no order. Each core gathers into a T of its own.
func scan[T any](ctx context.Context, x *index, lanes []lane, want func(*chunk) bool, visit func(*T, *call)) ([]*T, error) {
	first := new(T)
	for _, p := range pieces(lanes, func(k *chunk) bool { return len(k.lasting) > 0 }) {
		for i := range p.lasting {
			visit(first, &p.lasting[i])
		}
	}
	parts := []*T{first}
	err := x.readAll(ctx, pieces(lanes, want), func(r *reader) {
		part := new(T)
		parts, r.exit = append(parts, part), func(c *call) { visit(part, c) }
	})
	return parts, err
}
