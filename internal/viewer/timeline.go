package viewer

import (
	"context"
	"slices"
	"sort"
	"strconv"
)

// walkBudget bounds the calls walked for one screen, and so the time that a zoom takes.
const walkBudget = 1_500_000

// A timeline is what a screen shows, and half a screen above and below it.
type timeline struct {
	Lanes []laneView `json:"lanes"`
	// Active counts the lanes that have anything in the range, and Before those of them above Lanes.
	Active    int          `json:"active"`
	Before    int          `json:"before"`
	Anchor    int          `json:"anchor"`
	Brief     []briefLanes `json:"brief"`
	Lost      []span       `json:"lost"`
	Muted     []mutedBand  `json:"muted"`
	Functions names        `json:"functions"`
}

// A laneView takes a row for its title, one for each of its first Tall depths and
// one for all the others. Folded, it shows only the first depth.
type laneView struct {
	Index  int     `json:"index"`
	ID     string  `json:"id"`
	Root   string  `json:"root"`
	Depths int     `json:"depths"`
	Tall   int     `json:"tall"`
	Folded bool    `json:"folded"`
	Boxes  []int64 `json:"boxes"` // boxFields numbers for each
	Marks  []mark  `json:"marks"`
	Lost   []span  `json:"lost"`
}

func (v *laneView) rows() int {
	if v.Folded {
		return 1 + min(v.Depths, 1)
	}
	return 1 + min(v.Depths, v.Tall+1)
}

// timeline answers for a range of time and a screen of width pixels and some
// rows. The title of the anchor lane is skip rows above the screen's top. The
// anchor is given by its index, as lane, or by its rank among the active lanes.
func (s *Server) timeline(ctx context.Context, p *params) (any, error) {
	screen, width, rows := p.span(s.window), p.integer("width", 1, 16384, 1000), p.integer("rows", 1, 500, 40)
	skip, anchor := p.integer("skip", -1000, 1<<30, 0), p.integer("lane", 0, int64(len(s.lanes)), 0)
	foldAll, toggled := p.Has("compact"), p.integers("toggled")
	rank := p.integer("rank", 0, int64(len(s.lanes)), -1)
	if p.err != nil {
		return nil, p.err
	}
	pixel := max(float64(screen.ticks()), 1) / float64(width)
	active, brief := s.activeLanes(screen, pixel, anchor)
	if rank < 0 {
		rank = sort.SearchInts(active, anchor)
	}
	rank = max(min(rank, len(active)-1), 0)
	side := int64(screen.ticks() / 8)
	view := span{screen.Start - side, screen.End + side}
	pack := packer{screen: screen, view: view, pixel: pixel, sought: s.query(p.Get("q")), seen: make(map[uint32]bool)}
	out := timeline{Lanes: []laneView{}, Active: len(active), Before: rank, Anchor: anchor, Brief: brief}
	budget := walkBudget
	draw := func(i, top, bottom int) laneView {
		v := laneView{Index: i, Folded: foldAll != slices.Contains(toggled, i)}
		if pack.top, pack.bottom = max(top, 0), bottom; v.Folded {
			pack.top, pack.bottom = 0, 1
		}
		budget -= s.drawLane(&v, &pack, budget/4)
		return v
	}
	// Lanes on the screen come first, and so get most of the budget.
	margin := rows/2 + 1
	for i, y := rank, -skip; i < len(active) && (i == rank || y < rows+margin) && ctx.Err() == nil; i++ {
		v := draw(active[i], -margin-y, rows+margin-y)
		out.Lanes, out.Anchor, y = append(out.Lanes, v), active[rank], max(y+v.rows(), -margin)
	}
	for y := -skip; out.Before > 0 && y > -margin && ctx.Err() == nil; {
		out.Before--
		// Its height is not yet known, so the rows at its bottom may take a second go.
		room := y + margin
		v := draw(active[out.Before], 0, room)
		if v.rows()-1 > room {
			v = draw(v.Index, v.Tall-room, v.Tall+rows)
		}
		out.Lanes, y = slices.Insert(out.Lanes, 0, v), y-v.rows()
	}
	out.Lost, out.Muted = s.bands(s.holes, view, pack.pixel), s.mutedBands(view, width)
	out.Functions = make(names)
	for id := range pack.seen {
		s.name(out.Functions, id).Sought = pack.sought.has(id)
	}
	return out, ctx.Err()
}

// briefLanes counts the lanes in a few pixels that are left out, and gives the longest.
type briefLanes struct {
	span
	Lane  int `json:"lane"`
	Count int `json:"count"`
}

// activeLanes returns the lanes that have anything on the screen. A service's
// many short-lived goroutines would push the others out of sight, so those that
// are only a sliver wide are counted instead, unless they are few or all there is.
func (x *index) activeLanes(screen span, pixel float64, anchor int) (active []int, brief []briefLanes) {
	const sliver, few = 2 * boxWidth, 8
	var kept []int
	anyWide := false
	slots := make([]briefLanes, int(float64(screen.ticks())/pixel/boxWidth)+1)
	for i := range x.lanes {
		l := &x.lanes[i]
		if !l.overlaps(screen) {
			continue
		}
		active = append(active, i)
		if wide := float64(l.ticks()) >= sliver*pixel; wide || i == anchor {
			kept, anyWide = append(kept, i), anyWide || wide
			continue
		}
		slot := &slots[int(float64(max(l.Start, screen.Start)-screen.Start)/pixel/boxWidth)]
		if slot.Count++; slot.Count == 1 || l.ticks() > slot.ticks() {
			slot.span, slot.Lane = l.span, i
		}
	}
	if len(active)-len(kept) <= few || !anyWide {
		return active, []briefLanes{}
	}
	return kept, slices.DeleteFunc(slots, func(b briefLanes) bool { return b.Count == 0 })
}

func (s *Server) drawLane(v *laneView, p *packer, budget int) (walked int) {
	l := &s.lanes[v.Index]
	v.Boxes, walked = p.pack(s.index, l, budget)
	v.ID, v.Depths, v.Tall, v.Marks = s.goroutineID(v.Index), len(p.filled), p.tall(), l.marks(p.view, p.pixel)
	v.Lost = s.bands(damagedSpans(l.goroutine, s.trace.End), p.view, p.pixel)
	if l.root.Seq >= 0 {
		v.Root = s.function(l.root.Func).Short
	}
	return walked
}

func (s *Server) goroutineID(lane int) string {
	return strconv.FormatUint(s.trace.Goroutines[lane].ID, 10)
}
