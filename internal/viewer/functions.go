package viewer

import (
	"context"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/trace"
)

// A row is one function's figures, as `contrail account` has them.
type row struct {
	*function
	Func       uint32  `json:"func"`
	Count      uint64  `json:"count"`
	Incomplete uint64  `json:"incomplete"`
	Total      float64 `json:"total"`
	Self       float64 `json:"self"`
	Min        uint64  `json:"min"`
	Median     uint64  `json:"median"`
	P90        uint64  `json:"p90"`
	P99        uint64  `json:"p99"`
	Max        uint64  `json:"max"`
	Muted      bool    `json:"muted"`
}

// An account is the rows of the calls that were running in a range.
type account struct {
	Rows  []row    `json:"rows"`
	Notes []string `json:"notes"` // what they leave out
}

// accounts remembers the account of the whole trace and that of the latest range.
type accounts struct {
	sync.Mutex
	byRange map[span]*account
}

func (s *Server) functions(ctx context.Context, p *params) (any, error) {
	in := p.span(always)
	s.accounts.Lock()
	defer s.accounts.Unlock()
	if a := s.accounts.byRange[in]; a != nil || p.err != nil || ctx.Err() != nil {
		return a, ctx.Err()
	}
	var filter trace.Filter
	if in != always {
		in := in.clip(s.window)
		filter.From, filter.To = s.trace.Start+uint64(in.Start), max(s.trace.Start+uint64(max(in.End, 0)), 1)
	}
	sums := report.NewAccount(s.trace, filter, false)
	a := &account{Rows: []row{}, Notes: append([]string{}, report.Lacks(s.trace, filter, &sums.Calls)...)}
	for _, r := range sums.Rows {
		a.Rows = append(a.Rows, row{s.function(r.ID), r.ID, r.Count, r.Incomplete, r.Sum, r.Self, r.Min, r.Median, r.P90, r.P99, r.Max, r.Muted})
	}
	s.accounts.byRange = map[span]*account{always: s.accounts.byRange[always], in: a}
	return a, nil
}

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
