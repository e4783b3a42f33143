package trace

import (
	"slices"

	"github.com/contrail/contrail/records"
)

// BareCheckpoint is like Checkpoint, but forgets the arguments, tags and events
// that the open calls have so far. Its cost goes by c.Depth alone.
func (c *Call) BareCheckpoint() *Checkpoint {
	w := c.walker
	extras := w.extras
	w.extras = nil
	cp := c.Checkpoint()
	w.extras = extras
	return cp
}

// Holes returns when records of all goroutines may be missing: where the
// recorder dropped some, and where parts of a stream were not read.
func (t *Trace) Holes() []records.Span {
	holes := slices.Clone(t.Lacks.Gaps)
	for i := 1; i < len(t.sources); i++ {
		if before, after := t.sources[i-1].info, t.sources[i].info; before != nil && after != nil && after.Part > before.Part+1 {
			holes = append(holes, records.Span{From: before.End, To: after.Start})
		}
	}
	return holes
}

// Holes returns when the goroutine's records are lost to damage.
func (g *Goroutine) Holes() []records.Span {
	var holes []records.Span
	for i, b := range g.Blocks {
		if b.damaged {
			hole := records.Span{From: b.End, To: g.trace.End}
			if i+1 < len(g.Blocks) {
				hole.To = g.Blocks[i+1].Start
			}
			holes = append(holes, hole)
		}
	}
	return holes
}
