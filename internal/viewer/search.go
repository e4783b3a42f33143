package viewer

import (
	"context"
	"strconv"
	"strings"
	"sync"

	"github.com/contrail/contrail/internal/pattern"
)

// A query matches the functions, events and tags that hold a text, in any letter case.
type query struct {
	text      string
	pattern   string
	functions map[uint32]bool
	set       funcSet
}

// has reports whether a function matches. Nothing matches a nil query.
func (q *query) has(id uint32) bool {
	return q != nil && q.set.mayHold(id) && q.functions[id]
}

func (q *query) matches(s string) bool { return pattern.Match(q.pattern, strings.ToLower(s)) }

// lastQuery spares each zoom the matching of all names.
type lastQuery struct {
	sync.Mutex
	*query
}

// query returns nil for a blank text.
func (s *Server) query(text string) *query {
	if text = strings.ToLower(strings.TrimSpace(text)); text == "" {
		return nil
	}
	s.last.Lock()
	defer s.last.Unlock()
	if s.last.query == nil || s.last.text != text {
		q := &query{text: text, pattern: "*" + text + "*", functions: make(map[uint32]bool)}
		for _, id := range s.used {
			if q.matches(s.trace.Function(id).Name) {
				q.functions[id] = true
				q.set.add(id)
			}
		}
		s.last.query = q
	}
	return s.last.query
}

// found is the answer to a search. The hits are the calls of the matching
// functions, and the matching events and tags.
type found struct {
	Total   int   `json:"total"`
	Density []int `json:"density"`
	// Next and Previous are the hits around the request's place, going round at the
	// ends. NextRank and PreviousRank count from 1.
	Next         *hit `json:"next"`
	Previous     *hit `json:"previous"`
	NextRank     int  `json:"nextRank"`
	PreviousRank int  `json:"previousRank"`

	Functions []uint32 `json:"functions"`
	Marks     []mark   `json:"marks"` // the first few
	Lane      int      `json:"lane"`  // of the goroutine whose id is the text, or -1
	LaneSpan  span     `json:"laneSpan"`
}

// A hit is a call's start or an event. Event is 0 for a call, else the event's index plus one.
type hit struct {
	At    int64 `json:"at"`
	Lane  int   `json:"lane"`
	Seq   int   `json:"seq"`
	Event int   `json:"event"`
}

func (h *hit) before(o *hit) bool {
	switch {
	case h.At != o.At:
		return h.At < o.At
	case h.Lane != o.Lane:
		return h.Lane < o.Lane
	case h.Seq != o.Seq:
		return h.Seq < o.Seq
	}
	return h.Event < o.Event
}

// extremes counts some hits and keeps the first and the last.
type extremes struct {
	count       int
	first, last hit
}

func (e *extremes) add(other extremes) {
	if other.count == 0 {
		return
	}
	if e.count == 0 || other.first.before(&e.first) {
		e.first = other.first
	}
	if e.count == 0 || e.last.before(&other.last) {
		e.last = other.last
	}
	e.count += other.count
}

// hits is one core's share of a search.
type hits struct {
	earlier, here, later extremes
	density              density
}

// search answers for the text q, from the hit that at, lane, seq and event give.
func (s *Server) search(ctx context.Context, p *params) (any, error) {
	const marksListed, markText = 8, 200
	out := found{Functions: []uint32{}, Marks: []mark{}, Lane: -1}
	place := hit{p.time("at", always.Start), p.integer("lane", 0, int64(len(s.lanes)), 0), p.integer("seq", -1, 1<<53, -1), p.integer("event", 0, 1<<53, 0)}
	q := s.query(p.Get("q"))
	if q == nil {
		return out, nil
	}
	add := func(to *hits, h hit) {
		side := &to.here
		if h.before(&place) {
			side = &to.earlier
		} else if h != place {
			side = &to.later
		}
		side.add(extremes{1, h, h})
		to.density.scale = s.density.scale
		to.density.add(h.At)
	}
	parts, err := scan(ctx, s.index, s.lanes, func(k *chunk) bool { return k.functions.meets(&q.set) }, func(to *hits, c *call) {
		if q.has(c.Func) {
			add(to, hit{c.Start, c.Lane, c.Seq, 0})
		}
	})
	var all hits
	for i := 0; i < len(s.lanes) && ctx.Err() == nil; i++ {
		for j := range s.lanes[i].events {
			if e := &s.lanes[i].events[j]; q.matches(e.Name + "=" + e.Data) {
				if add(&all, hit{e.at, i, e.owner, j + 1}); len(out.Marks) < marksListed {
					out.Marks = append(out.Marks, s.lanes[i].mark(e, markText))
				}
			}
		}
	}
	for _, part := range parts {
		all.earlier.add(part.earlier)
		all.here.add(part.here)
		all.later.add(part.later)
		all.density.merge(&part.density)
	}
	out.step(&all)
	for _, id := range s.used {
		if q.has(id) {
			out.Functions = append(out.Functions, id)
		}
	}
	if id, err := strconv.ParseUint(strings.TrimSpace(strings.TrimPrefix(q.text, s.summary.Owner)), 10, 64); err == nil {
		if g := s.trace.Goroutine(id); g != nil && s.lanes[g.Index].span != never {
			out.Lane, out.LaneSpan = g.Index, s.lanes[g.Index].span
		}
	}
	return out, err
}

func (f *found) step(all *hits) {
	every := all.earlier
	every.add(all.here)
	every.add(all.later)
	if f.Total, f.Density = every.count, all.density.bins[:]; f.Total == 0 {
		return
	}
	f.Next, f.NextRank, f.Previous, f.PreviousRank = &every.first, 1, &every.last, f.Total
	if all.later.count > 0 {
		f.Next, f.NextRank = &all.later.first, f.Total-all.later.count+1
	}
	if all.earlier.count > 0 {
		f.Previous, f.PreviousRank = &all.earlier.last, all.earlier.count
	}
}
