package trace

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/contrail/contrail/internal/pattern"
)

// A Filter narrows a trace. The zero value keeps all of it.
type Filter struct {
	// Match keeps the calls of functions whose whole name one of these patterns
	// matches. In a pattern, * matches any text.
	Match []string
	// Callees also keeps all that those calls called.
	Callees bool
	// Goroutines keeps the goroutines with these ids.
	Goroutines []uint64
	// From and To keep the calls that were running at some time between these
	// ticks, each with its whole length. A To of 0 sets no limit.
	From, To uint64
}

// Select returns the goroutines in which f may keep something.
func (t *Trace) Select(f Filter) []*Goroutine {
	list := make([]*Goroutine, 0, cmp.Or(len(f.Goroutines), len(t.Goroutines)))
	for i := 0; i < len(t.Goroutines) && len(f.Goroutines) == 0; i++ {
		list = append(list, &t.Goroutines[i])
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(f.Goroutines))) {
		for i := t.search(id, 0); i < len(t.Goroutines) && t.Goroutines[i].ID == id; i++ {
			list = append(list, &t.Goroutines[i])
		}
	}
	return list
}

// Walk walks the goroutines that f keeps, on all cores. It calls newVisitor once
// for each core that it uses, before any walking, so each visitor can gather
// into data of its own. A visitor sees one whole goroutine after another.
//
// Exit and Event see only what f keeps. Enter sees every call, so that the path
// to a kept call is known.
func (t *Trace) Walk(f Filter, newVisitor func() Visitor) {
	batches := batch(t.Select(f))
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

// A sieve applies a Filter's names and times for one core.
type sieve struct {
	Filter
	trace *Trace
	// The answers so far: small ids by index, the rest by map.
	small []verdict
	large map[uint32]verdict
}

type verdict uint8

const (
	unknown verdict = iota
	rejected
	accepted
)

func (t *Trace) newSieve(f Filter) *sieve {
	f.To = cmp.Or(f.To, math.MaxUint64)
	s := &sieve{Filter: f, trace: t}
	if len(f.Match) > 0 {
		s.small, s.large = make([]verdict, 1<<18), make(map[uint32]verdict)
	}
	return s
}

func (s *sieve) keepsAll() bool { return len(s.Match) == 0 && s.From == 0 && s.To == math.MaxUint64 }

func (s *sieve) matches(id uint32) bool {
	if len(s.Match) == 0 {
		return true
	}
	var v verdict
	small := int(id) < len(s.small)
	if small {
		v = s.small[id]
	} else {
		v = s.large[id]
	}
	if v == unknown {
		if v = rejected; pattern.MatchFunction(s.Match, s.trace.Function(id).Name) {
			v = accepted
		}
		if small {
			s.small[id] = v
		} else {
			s.large[id] = v
		}
	}
	return v == accepted
}

// A path remembers which of a goroutine's open calls a sieve keeps by name.
type path []bool

func (p *path) enter(s *sieve, c *Call) bool {
	kept := s.Callees && c.Depth > 0 && (*p)[c.Depth-1] || s.matches(c.Func)
	*p = append((*p)[:c.Depth], kept)
	return kept
}

func (p path) keepsCall(s *sieve, c *Call) bool {
	return p[c.Depth] && c.End >= s.From && c.Start <= s.To
}

func (p path) keepsEvent(s *sieve, depth int, at uint64) bool {
	return (len(s.Match) == 0 || depth > 0 && p[depth-1]) && at >= s.From && at <= s.To
}

func (s *sieve) wrap(v Visitor) Visitor {
	if s.keepsAll() {
		return v
	}
	var p path
	out := Visitor{
		Enter: func(c *Call) {
			if p.enter(s, c); v.Enter != nil {
				v.Enter(c)
			}
		},
		Exit: func(c *Call) bool { return v.Exit == nil || !p.keepsCall(s, c) || v.Exit(c) },
	}
	if v.Event != nil {
		out.Event = func(g *Goroutine, depth int, e Event) {
			if p.keepsEvent(s, depth, e.Time) {
				v.Event(g, depth, e)
			}
		}
	}
	return out
}
