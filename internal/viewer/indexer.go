package viewer

import "github.com/contrail/contrail/trace"

// An indexer is one core's share of the walk that builds an index.
type indexer struct {
	index *index

	goroutine *trace.Goroutine
	lane      *lane
	entries   int // in the lane so far
	open      []frame
	call      call

	chunk chunk
	boxes []box // the chunk's, by row
	rows  []int // those in use

	calls   int
	density density
	tagged  *call
	used    []uint32
	small   [1 << 16]bool // the ids in used
	large   map[uint32]bool
}

// A frame is an open call.
type frame struct {
	seq     int
	tagged  bool
	resumed bool  // it began in a part of the stream that was not read
	lasting *call // where to keep it, once it has outlasted its chunk
}

// begin ends the lane so far and turns to a goroutine, if any.
func (b *indexer) begin(g *trace.Goroutine) {
	if b.lane != nil {
		b.cut(nil, 0)
		b.calls += b.entries
	}
	if b.goroutine, b.entries, b.chunk = g, 0, (chunk{span: never}); g != nil {
		b.lane = &b.index.lanes[g.Index]
	}
}

func (b *indexer) enter(c *trace.Call) {
	if c.Goroutine != b.goroutine {
		b.begin(c.Goroutine)
	}
	b.open = append(b.open[:c.Depth], frame{seq: b.entries, resumed: c.State == trace.Partial})
	b.entries++
}

func (b *indexer) event(g *trace.Goroutine, depth int, e trace.Event) {
	if g != b.goroutine {
		b.begin(g)
	}
	at, owner, resumed := b.index.time(e.Time), -1, false
	if depth > 0 {
		f := &b.open[depth-1]
		owner, resumed, f.tagged = f.seq, f.resumed, f.tagged || e.Kind == trace.EventTag
	}
	b.lane.events = append(b.lane.events, event{e, at, owner, b.entries, resumed})
	b.lane.span = b.lane.join(span{at, at})
}

func (b *indexer) exit(from *trace.Call) bool {
	f, c := &b.open[from.Depth], &b.call
	b.index.place(c, from, f.seq, b.entries-1)
	b.density.add(c.Start)
	b.use(c.Func)
	if f.lasting != nil {
		*f.lasting = *c
		b.lane.span = b.lane.join(c.span)
	} else {
		b.sumUp(c)
	}
	if c.Depth == 0 || f.tagged || c.State == trace.Running {
		b.notice(c, f.tagged)
	}
	// A checkpoint copies the stack, so a deep one has to wait longer.
	if b.chunk.exits++; b.chunk.exits >= chunkCalls+2*c.Depth {
		if checkpoint := from.Checkpoint(); checkpoint != nil {
			b.cut(checkpoint, c.Depth)
		}
	}
	return true
}

func (b *indexer) use(id uint32) {
	if int(id) < len(b.small) {
		if !b.small[id] {
			b.small[id], b.used = true, append(b.used, id)
		}
	} else if !b.large[id] {
		b.large[id], b.used = true, append(b.used, id)
	}
}

func (b *indexer) sumUp(c *call) {
	b.chunk.functions.add(c.Func)
	row := rowOf(c.Depth, c.State)
	if row >= len(b.boxes) {
		b.boxes = append(b.boxes, make([]box, row+1-len(b.boxes))...)
	}
	if sum := &b.boxes[row]; sum.count > 0 {
		sum.addCall(c)
	} else {
		*sum, b.rows = boxOf(c), append(b.rows, row)
	}
}

// notice keeps the calls that name a lane or that the viewer may open on.
func (b *indexer) notice(c *call, tagged bool) {
	l := b.lane
	if c.Depth == 0 && (l.root.Seq < 0 || c.ticks() > l.root.ticks()) {
		l.root = *c
	}
	if c.State == trace.Running && l.innermost == nil {
		l.innermost = new(*c)
	}
	if tagged && c.State.Complete() && slower(b.tagged, c) == c {
		b.tagged = new(*c)
	}
}

// cut ends the chunk with some calls open, and begins the next at a checkpoint.
func (b *indexer) cut(next *trace.Checkpoint, open int) {
	k := &b.chunk
	k.boxes = make([]box, len(b.rows))
	for i, row := range b.rows {
		k.boxes[i], k.span = b.boxes[row], k.join(b.boxes[row].span)
		b.boxes[row].count = 0
	}
	older := open
	for older > 0 && b.open[older-1].lasting == nil {
		older--
	}
	k.lasting = make([]call, open-older)
	for i := range k.lasting {
		b.open[older+i].lasting = &k.lasting[i]
	}
	b.lane.chunks, b.lane.span = append(b.lane.chunks, *k), b.lane.join(k.span)
	b.chunk, b.rows = chunk{span: never, checkpoint: next, inherited: open, first: b.entries}, b.rows[:0]
}
