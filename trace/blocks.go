package trace

import "github.com/contrail/contrail/records"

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
	} else if before != nil && before.Damaged {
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
	if last.Damaged || w.reading != final && (final.damaged || !final.follows(w.reading)) {
		w.closeFrom(0, NoExit, last.End)
	}
	w.closeFrom(0, Running, t.End)
	w.done = true
}

// resume squares the open calls with the list that opens a block of a stream.
func (w *walker) resume(before *Block) {
	listed := w.resumeList()
	whole := before != nil && !before.Damaged && w.reading.follows(w.goroutine.trace.sources[before.File])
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
