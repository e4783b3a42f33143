package trace

import (
	"cmp"
	"iter"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// A Visitor is told of a goroutine's calls in order of time. Any of its
// functions may be nil.
//
// Enter and Exit nest properly whatever the log holds. A lone entry or exit that
// takes no part in nesting gets an Enter and then at once an Exit. To keep data
// for each open call, use a slice indexed by Call.Depth.
type Visitor struct {
	// Enter sees a call's Func, Depth, Start, CPU and Args.
	Enter func(*Call)
	// Exit sees all of a call, after its callees. If it returns false, the walk of
	// this goroutine stops.
	Exit func(*Call) bool
	// Event sees each event and tag, also those outside any call. Depth counts the open calls.
	Event func(g *Goroutine, depth int, e Event)
}

// Calls yields the goroutine's calls as they end, so each after its callees.
// Those still open come last.
func (g *Goroutine) Calls() iter.Seq[*Call] {
	return func(yield func(*Call) bool) { g.Walk(Visitor{Exit: yield}) }
}

// Walk shows the goroutine's calls to v.
func (g *Goroutine) Walk(v Visitor) {
	w := newWalker(v)
	w.begin(g)
	w.run()
	w.settle()
}

// Walk walks the goroutines that f keeps, on all cores. It calls newVisitor once
// for each core that it uses, before any walking, so each visitor can gather
// into data of its own. A visitor sees one whole goroutine after another.
//
// Exit and Event see only what f keeps. Enter sees every call, so that the path
// to a kept call is known.
func (t *Trace) Walk(f Filter, newVisitor func() Visitor) {
	batches := batch(t.selected(f))
	walkers := make([]*walker, max(1, min(runtime.GOMAXPROCS(0), len(batches))))
	for i := range walkers {
		walkers[i] = newWalker(t.newSieve(f).wrap(newVisitor()))
	}
	var next atomic.Int64
	var wg sync.WaitGroup
	for _, w := range walkers {
		wg.Go(func() {
			for i := next.Add(1); i <= int64(len(batches)); i = next.Add(1) {
				for _, g := range batches[i-1].goroutines {
					w.begin(g)
					w.run()
				}
			}
			w.settle()
		})
	}
	wg.Wait()
}

// A share is the work that a core takes at one time.
type share struct {
	goroutines []*Goroutine
	records    int
}

// batch joins small goroutines, which are likely to be neighbours in the file,
// and puts large ones first so that the cores finish together.
func batch(goroutines []*Goroutine) []share {
	const enough, overhead = 1 << 16, 16
	var shares []share
	for len(goroutines) > 0 {
		n, records := 0, 0
		for ; n < len(goroutines) && records < enough; n++ {
			records += goroutines[n].Records + overhead
		}
		shares, goroutines = append(shares, share{goroutines[:n], records}), goroutines[n:]
	}
	slices.SortStableFunc(shares, func(a, b share) int { return cmp.Compare(b.records/(2*enough), a.records/(2*enough)) })
	return shares
}
