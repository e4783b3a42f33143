package trace

import "slices"

// A Checkpoint is a place in a goroutine's history from which it can be walked
// again, so that a late stretch can be read without all that came before.
type Checkpoint struct {
	// Time is the end of the call at which it was taken.
	Time  uint64
	saved walker
}

// Checkpoint returns the place just after this call's exit. Call it from
// Visitor.Exit. It costs memory in proportion to c.Depth, and keeps the
// callers' events alive. It returns nil at the few calls that do not end with a
// plain exit record; try again at the next.
func (c *Call) Checkpoint() *Checkpoint {
	w := c.walker
	if w.irregular {
		return nil
	}
	cp := &Checkpoint{Time: c.End}
	cp.saved.copyFrom(w)
	cp.saved.extras = w.shareExtras(c.Depth)
	return cp
}

// Walk shows v the rest of the goroutine. The calls that are open at the
// checkpoint get their Enter first, outermost first, without their Args.
func (cp *Checkpoint) Walk(v Visitor) {
	w := newWalker(v)
	w.copyFrom(&cp.saved)
	g := w.goroutine
	w.call.Goroutine, w.reading = g, g.trace.sources[g.Blocks[w.block].File]
	for depth, f := range w.stack.Frames {
		w.announce(f.ID, depth, f.Start, Running)
	}
	w.extras = cp.saved.extras
	w.run()
	w.settle()
}

// copyFrom takes another walker's place and open calls, without their extras.
func (w *walker) copyFrom(from *walker) {
	w.place = from.place
	w.stack.Frames = slices.Clone(from.stack.Frames)
	w.resumed = slices.Clone(from.resumed)
}
