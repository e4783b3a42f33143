package trace

import (
	"bytes"

	"github.com/contrail/contrail/records"
)

// exit handles an exit record that may not match the innermost call.
func (w *walker) exit(id uint32) {
	depth := w.stack.Find(id)
	if depth < 0 {
		w.lone(id, NoEntry, w.clock)
		return
	}
	skipped, state := NoExit, Returned
	if w.goroutine.trace.DeduceTailCalls && !w.reading.notes {
		skipped = TailCalled
	}
	if w.kind == records.TailExit {
		if state = TailCalled; w.reading.notes {
			state = Unwound
		}
	}
	w.closeFrom(depth+1, skipped, w.clock)
	w.irregular = false
	w.closeTop(state, w.clock)
}

// lone shows a call of which only one end is known, and which takes no part in nesting.
func (w *walker) lone(id uint32, state State, at uint64) {
	depth := len(w.stack.Frames)
	w.announce(id, depth, at, state)
	c := &w.call
	c.Func, c.State, c.Leaf, c.Depth, c.Start, c.End, c.Self = id, state, true, depth, at, at, 0
	w.finish()
}

// closeFrom ends the open calls from a depth up.
func (w *walker) closeFrom(depth int, state State, end uint64) {
	for len(w.stack.Frames) > depth {
		w.closeTop(state, end)
	}
}

func (w *walker) closeTop(state State, end uint64) {
	depth := len(w.stack.Frames) - 1
	f := w.stack.Frames[depth]
	w.stack.Truncate(depth)
	if n := len(w.resumed); n > 0 && w.resumed[n-1] == depth {
		w.resumed = w.resumed[:n-1]
	}
	if f.Data.flags&isOver != 0 {
		state = NoExit
	} else if f.Data.flags&isPartial != 0 && state.Complete() {
		state = Partial
	}
	c := &w.call
	c.Func, c.State, c.Leaf, c.Depth = f.ID, state, f.Data.flags&hasCallee == 0, depth
	c.Start, c.End, c.Self = f.Start, max(end, f.Start), 0
	taken := f.Data.inner
	if state.Complete() {
		taken = c.Ticks()
		c.Self = taken - min(taken, f.Data.inner)
	}
	if depth > 0 {
		caller := &w.stack.Frames[depth-1].Data
		caller.inner += taken
		caller.flags |= hasCallee
	}
	w.finish()
	w.extras = w.extras[:w.firstExtra(depth)]
}

// nextBlock moves to the goroutine's next block, or ends the walk.
func (w *walker) nextBlock() {
	w.irregular = true
	defer func() { w.irregular = false }()
	g := w.goroutine
	var before *Block
	if w.block >= 0 {
		before = &g.Blocks[w.block]
	}
	if w.block++; w.block == len(g.Blocks) {
		w.end(before)
		return
	}
	b := &g.Blocks[w.block]
	if s := g.trace.sources[b.File]; s != w.reading {
		w.settle()
		w.reading = s
	}
	if gap := b.Offset - w.readTo; gap < 0 || gap > faultAround {
		w.scattered += faultAround
	} else {
		w.scattered += gap
	}
	w.body, w.pos, w.readTo = g.trace.body(b), 0, b.Offset+b.Size
	if w.reading.notes {
		w.resume(before)
	} else if before != nil && before.damaged {
		// An exit after the hole may belong to a later call of the same function.
		w.closeFrom(0, NoExit, before.End)
	}
	w.cpu = b.cpu
	w.setClock(b.clock)
}

// end closes what is open after the last block.
func (w *walker) end(last *Block) {
	t := w.goroutine.trace
	// In a stream, the exits could be in a part that is missing or damaged.
	final := t.sources[len(t.sources)-1]
	if last.damaged || w.reading != final && (final.damaged || !final.follows(w.reading)) {
		w.closeFrom(0, NoExit, last.End)
	}
	w.closeFrom(0, Running, t.End)
	w.done = true
}

// resume squares the open calls with the list that opens a block of a stream.
func (w *walker) resume(before *Block) {
	listed := w.resumeList()
	whole := before != nil && !before.damaged && w.reading.follows(w.goroutine.trace.sources[before.File])
	// The calls that may still be open are those resumed last time and those above them.
	open, above := w.resumed, 0
	if len(open) > 0 {
		above = open[len(open)-1] + 1
	}
	for depth := above; depth < len(w.stack.Frames); depth++ {
		open = append(open, depth)
	}
	w.resumed = open[:0]
	for _, depth := range open {
		f, next := &w.stack.Frames[depth], len(w.resumed)
		if next == len(listed) || listed[next] != (records.OpenCall{ID: f.ID, Start: f.Start}) {
			f.Data.flags |= isOver
			continue
		}
		f.Data.flags |= isResumed
		if w.resumed = append(w.resumed, depth); !whole {
			f.Data.flags |= isPartial
		}
	}
	if before != nil {
		w.closeOver(before.End)
	}
	for _, call := range listed[len(w.resumed):] {
		w.resumed = append(w.resumed, len(w.stack.Frames))
		w.stack.Enter(call.ID, call.Start, frame{flags: isPartial | isResumed})
		w.announce(call.ID, len(w.stack.Frames)-1, call.Start, Partial)
	}
}

// resumeList returns the block's Resume note, which follows its Anchor if it has one.
func (w *walker) resumeList() []records.OpenCall {
	if info := w.reading.info; info != nil && info.Part == 0 {
		return nil
	}
	defer func() { w.pos = 0 }()
	for range 2 {
		if w.pos == len(w.body) {
			break
		}
		word := w.word()
		if !word.IsMetadata() || word.MetadataKind() != records.KindCustomEvent {
			break
		}
		size := int(uint32(records.Packed{Lo: word, Hi: w.word()}.Uint64(1)))
		w.pos += size
		if n, ok := parseNote(w.body[w.pos-size : w.pos]).(*records.Resume); ok {
			return n.Open
		}
	}
	return nil
}

// closeOver ends the innermost calls that are known to be over.
func (w *walker) closeOver(at uint64) {
	for n := len(w.stack.Frames); n > 0 && w.stack.Frames[n-1].Data.flags&isOver != 0; n-- {
		w.closeTop(NoExit, at)
	}
}

// parseNote returns nil for a note that means nothing to a walk. The indexer has checked them all.
func parseNote(payload []byte) records.Note {
	if bytes.Equal(payload, plainAnchor) {
		return nil
	}
	n, _ := records.ParseNote(payload)
	return n
}

func (w *walker) note(payload []byte, at uint64) {
	switch n := parseNote(payload).(type) {
	case *records.EntryOnly:
		w.lone(n.ID, NoExit, at)
	case *records.ExitOnly:
		w.lone(n.ID, NoEntry, at)
	case *records.Return:
		if uint64(n.Depth) >= uint64(len(w.resumed)) {
			return
		}
		depth, state := w.resumed[n.Depth], Returned
		if n.Unwound {
			state = Unwound
		}
		w.closeFrom(depth+1, NoExit, at)
		w.closeTop(state, at)
		w.closeOver(at)
	}
}
