package trace

import (
	"cmp"
	"math"
	"slices"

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

// selected returns the goroutines in which f may keep something.
func (t *Trace) selected(f Filter) []*Goroutine {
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
