package slowest

import (
	"cmp"
	"slices"

	"github.com/contrail/contrail/trace"
)

// A place identifies a call.
type place struct {
	Goroutine  *trace.Goroutine
	Func       uint32
	State      trace.State
	Start, End uint64
	// seq counts the goroutine's entries before this one. Times would not do: on a
	// coarse clock, several calls begin at one tick.
	seq int
}

// ticks returns the call's length, which is a lower bound unless it is complete.
func (p *place) ticks() uint64 { return p.End - p.Start }

// slowerFirst is a total order, so that the result does not depend on which core walked what.
func slowerFirst(a, b place) int {
	if a.ticks() != b.ticks() {
		return cmp.Compare(b.ticks(), a.ticks())
	}
	return cmp.Or(a.Goroutine.Index-b.Goroutine.Index, a.seq-b.seq)
}

// A counter gives calls their seq, which is the same in every walk.
type counter struct {
	goroutine *trace.Goroutine
	entries   int     // of the goroutine so far
	open      []entry // by depth
}

type entry struct {
	seq      int
	function uint32
	resumed  bool // it began in a part of the stream that was not read
}

func (n *counter) enter(c *trace.Call) {
	if c.Goroutine != n.goroutine {
		n.goroutine, n.entries = c.Goroutine, 0
	}
	n.open = append(n.open[:c.Depth], entry{n.entries, c.Func, c.State == trace.Partial})
	n.entries++
}

// place and extent are for a call that has just ended.
func (n *counter) place(c *trace.Call) place {
	return place{c.Goroutine, c.Func, c.State, c.Start, c.End, n.open[c.Depth].seq}
}

func (n *counter) extent(c *trace.Call) extent { return extent{n.open[c.Depth].seq, n.entries} }

// An extent is a run of seqs, such as those of a call and all that it called. End is not in it.
type extent struct{ start, end int }

// A ranker ranks the calls that one core walks.
type ranker struct {
	counter
	limit   int
	wanted  func(*trace.Goroutine, extent) bool
	lengths []bounds // by goroutine, shared by all cores

	// best holds the complete calls that may be among the slowest. Those inside an
	// open call stand at its end, so that the call can take their place when it ends.
	best   []place
	levels []level // by depth plus one; the first stands for the whole walk

	unfinished []place
	// atTrigger holds the complete calls that began at the tick of trigger, however short.
	atTrigger []place
	trigger   uint64
	_         [128]byte // so that two cores' rankers share no cache line
}

// A level is what a ranker knows of an open call.
type level struct {
	first int    // where the calls inside it begin in best
	floor uint64 // a shorter call inside it cannot be among the slowest
}

func (k *ranker) enter(c *trace.Call) {
	k.counter.enter(c)
	caller := &k.levels[c.Depth]
	if len(k.best)-caller.first >= 2*k.limit {
		slices.SortFunc(k.best[caller.first:], slowerFirst)
		k.best = k.best[:caller.first+k.limit]
		caller.floor = k.best[len(k.best)-1].ticks()
	}
	k.levels = append(k.levels[:c.Depth+1], level{len(k.best), caller.floor})
}

func (k *ranker) exit(c *trace.Call) bool {
	switch {
	case c.State.Complete():
		k.lengths[c.Goroutine.Index].add(c.Ticks())
		if l := k.levels[c.Depth+1]; c.Ticks() >= l.floor && k.wanted(c.Goroutine, k.extent(c)) {
			k.best = append(k.best[:l.first], k.place(c))
		}
		if c.Start == k.trigger {
			k.atTrigger = append(k.atTrigger, k.place(c))
		}
	case (c.State == trace.Running || c.State == trace.Partial) && k.wanted(c.Goroutine, k.extent(c)):
		k.unfinished = append(k.unfinished, k.place(c))
	}
	return true
}
