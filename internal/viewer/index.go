package viewer

import (
	"cmp"
	"math"
	"slices"

	"github.com/contrail/contrail/trace"
)

const (
	// chunkCalls weighs the index's memory against the calls walked for each pixel.
	chunkCalls = 1024
	// densityBins is the resolution of the strip that shows the whole trace.
	densityBins = 1024
)

// A span is a stretch of time, in ticks from the start of the window. It holds both its ends.
type span struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

var (
	never  = span{math.MaxInt64, math.MinInt64}
	always = span{math.MinInt64, math.MaxInt64}
)

func (s span) ticks() uint64        { return uint64(s.End - s.Start) }
func (s span) overlaps(o span) bool { return s.Start <= o.End && o.Start <= s.End }
func (s span) join(o span) span     { return span{min(s.Start, o.Start), max(s.End, o.End)} }
func (s span) clip(o span) span     { return span{max(s.Start, o.Start), min(s.End, o.End)} }

// A call is a trace.Call that knows its place in its lane.
type call struct {
	span
	// Seq counts the lane's entries before this one. All that it called, directly
	// or not, follows it up to last.
	Seq   int `json:"seq"`
	last  int
	Lane  int         `json:"lane"`
	Depth int         `json:"depth"`
	Self  uint64      `json:"self"`
	Func  uint32      `json:"func"`
	State trace.State `json:"state"`
}

func (c *call) holds(seq int) bool { return c.Seq <= seq && seq <= c.last }

// A lane is the index of one goroutine.
type lane struct {
	span
	goroutine *trace.Goroutine
	chunks    []chunk
	events    []event
	root      call  // its longest outermost call
	innermost *call // of those still running at the end; nil if none is
}

// A chunk is a run of a lane's records. Its own calls begin and end in it.
type chunk struct {
	span                         // of its own calls
	checkpoint *trace.Checkpoint // nil at the start of the lane
	inherited  int               // calls open at the checkpoint
	first      int               // the Seq of its first entry
	exits      int
	boxes      []box  // its own calls, summed up
	lasting    []call // those that begin in it and end later, outermost first
	functions  funcSet
}

// A funcSet holds at least the functions that were added to it.
type funcSet [8]uint64

func (s *funcSet) add(id uint32) { s[id/64%8] |= 1 << (id % 64) }

func (s *funcSet) mayHold(id uint32) bool { return s[id/64%8]&(1<<(id%64)) != 0 }

func (s *funcSet) meets(other *funcSet) bool {
	for i, word := range s {
		if word&other[i] != 0 {
			return true
		}
	}
	return false
}

// An event is an event or a tag.
type event struct {
	trace.Event
	at    int64
	owner int // the Seq of the call that wrote it, or -1
	next  int // the Seq of the first entry after it
	// resumed says that the owner may have set the same tag before the trace begins.
	resumed bool
}

// An index finds the calls of a trace by time, by function and by place.
type index struct {
	trace   *trace.Trace
	window  span
	lanes   []lane // as trace.Goroutines
	density density
	calls   int
	used    []uint32 // the functions that have calls, in order
	tagged  *call    // the slowest complete call with a tag, if any
}

func newIndex(t *trace.Trace) *index {
	x := &index{trace: t, lanes: make([]lane, len(t.Goroutines))}
	x.window = span{0, max(x.time(t.End), 1)}
	x.density = newDensity(x.window)
	for i := range x.lanes {
		x.lanes[i] = lane{span: never, goroutine: &t.Goroutines[i], root: call{Seq: -1}}
	}
	var indexers []*indexer
	t.Walk(trace.Filter{}, func() trace.Visitor {
		b := &indexer{index: x, density: newDensity(x.window), large: make(map[uint32]bool)}
		indexers = append(indexers, b)
		return trace.Visitor{Enter: b.enter, Exit: b.exit, Event: b.event}
	})
	for _, b := range indexers {
		b.begin(nil)
		x.calls += b.calls
		x.density.merge(&b.density)
		x.tagged = slower(x.tagged, b.tagged)
		x.used = append(x.used, b.used...)
	}
	slices.Sort(x.used)
	x.used = slices.Compact(x.used)
	return x
}

func (x *index) time(tick uint64) int64 { return int64(tick - x.trace.Start) }

// place fills in to from a call that has just ended.
func (x *index) place(to *call, c *trace.Call, seq, last int) {
	to.Start, to.End, to.Seq, to.last = x.time(c.Start), x.time(c.End), seq, last
	to.Lane, to.Depth, to.Self, to.Func, to.State = c.Goroutine.Index, c.Depth, c.Self, c.Func, c.State
}

// byTime orders all calls of a trace.
func byTime(a, b *call) int {
	if a.Start != b.Start {
		return cmp.Compare(a.Start, b.Start)
	}
	return cmp.Or(a.Lane-b.Lane, a.Seq-b.Seq)
}

// slowestFirst breaks ties by time, so that no answer depends on which core saw what.
func slowestFirst(a, b *call) int {
	if a.ticks() != b.ticks() {
		return cmp.Compare(b.ticks(), a.ticks())
	}
	return byTime(a, b)
}

// slower returns the slower of two calls, of which either may be nil.
func slower(a, b *call) *call {
	if a == nil || b != nil && slowestFirst(b, a) < 0 {
		return b
	}
	return a
}

// A density counts calls by when they begin.
type density struct {
	bins  [densityBins]int
	scale float64
}

func newDensity(window span) density { return density{scale: densityBins / float64(window.End)} }

func (d *density) add(at int64) { d.bins[min(max(int(float64(at)*d.scale), 0), densityBins-1)]++ }

func (d *density) merge(other *density) {
	for i, n := range other.bins {
		d.bins[i] += n
	}
}
