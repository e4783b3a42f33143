package viewer

import (
	"context"
	"math"
	"math/bits"
	"slices"
)

// A histogram counts a function's complete calls by length.
type histogram struct {
	Bins    []bin   `json:"bins"` // from the first that has a call to the last
	Slowest []*call `json:"slowest"`
}

// A bin counts the calls of at least From ticks and under To.
type bin struct {
	From    float64 `json:"from"`
	To      float64 `json:"to"`
	Count   int     `json:"count"`
	Slowest *call   `json:"slowest"`
}

const (
	binsPerOctave = 4
	slowestListed = 5
)

// binOf takes a length's top three bits, so each doubling has four bins.
func binOf(ticks uint64) int {
	shift := max(bits.Len64(ticks)-3, 0)
	return shift*binsPerOctave + int(ticks>>shift)
}

func binStart(i int) float64 {
	shift := max(i/binsPerOctave-1, 0)
	return math.Ldexp(float64(i-shift*binsPerOctave), shift)
}

// lengths is one core's share of a histogram.
type lengths struct {
	bins    [64 * binsPerOctave]bin
	slowest []*call
}

func (l *lengths) add(c *call) {
	b := &l.bins[binOf(c.ticks())]
	if b.Count++; slower(b.Slowest, c) == c {
		b.Slowest = new(*c)
	}
	if len(l.slowest) < slowestListed || slowestFirst(c, l.slowest[slowestListed-1]) < 0 {
		l.rank(new(*c))
	}
}

func (l *lengths) rank(calls ...*call) {
	l.slowest = append(l.slowest, calls...)
	slices.SortFunc(l.slowest, slowestFirst)
	l.slowest = first(l.slowest, slowestListed)
}

// histogram answers for the calls of func that were running in a range of time.
func (s *Server) histogram(ctx context.Context, p *params) (any, error) {
	id, in := uint32(p.integer("func", 0, math.MaxInt32, 0)), p.span(always)
	parts, err := scan(ctx, s.index, s.lanes, func(k *chunk) bool { return k.overlaps(in) && k.functions.mayHold(id) }, func(l *lengths, c *call) {
		if c.Func == id && c.State.Complete() && c.overlaps(in) {
			l.add(c)
		}
	})
	all := lengths{slowest: []*call{}}
	low, high := len(all.bins), 0
	for _, part := range parts {
		all.rank(part.slowest...)
		for i, b := range part.bins {
			sum := &all.bins[i]
			if *sum = (bin{binStart(i), binStart(i + 1), sum.Count + b.Count, slower(sum.Slowest, b.Slowest)}); b.Count > 0 {
				low, high = min(low, i), max(high, i+1)
			}
		}
	}
	return histogram{all.bins[min(low, high):high], all.slowest}, err
}
