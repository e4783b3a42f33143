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
	w.dropExtras(depth)
}

// parseNote returns nil for a note that means nothing to a walk. The indexer has checked them all.
func parseNote(payload []byte) records.Note {
	if bytes.Equal(payload, plainAnchor) {
		return nil
	}
	n, _ := records.ParseNote(payload)
	return n
}

// note handles the notes that stand for an entry or an exit.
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
