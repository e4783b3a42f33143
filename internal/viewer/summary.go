package viewer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/contrail/contrail/internal/display"
	"github.com/contrail/contrail/internal/report"
	"github.com/contrail/contrail/records"
)

// A summary is what the page needs before it can draw.
type summary struct {
	Title     string `json:"title"`
	Window    string `json:"window"`
	Owner     string `json:"owner"`     // "goroutine" or "thread"
	Frequency uint64 `json:"frequency"` // 0 if unknown
	End       int64  `json:"end"`
	Calls     int    `json:"calls"`
	Density   []int  `json:"density"`
	Lost      []span `json:"lost"`
	HasMuted  bool   `json:"hasMuted"`
	// Opening is nil if the page should open on the whole trace.
	Opening *opening `json:"opening"`
	// Open lists goroutines with a call open at the end, of OpenCount in all. The last to have run is first.
	Open      []openCall `json:"open"`
	OpenCount int        `json:"openCount"`
	Crashed   bool       `json:"crashed"`
	Functions names      `json:"functions"`
}

// An opening is what the page shows first, and why. Seq is -1 if no call is to be selected.
type opening struct {
	span
	Lane  int    `json:"lane"`
	Seq   int    `json:"seq"`
	Depth int    `json:"depth"`
	Why   string `json:"why"`
}

func openOn(c *call, why string) *opening { return &opening{c.span, c.Lane, c.Seq, c.Depth, why} }

// An openCall is the innermost open call of a goroutine.
type openCall struct {
	*call
	Goroutine string `json:"goroutine"`
}

func (s *Server) summarize() summary {
	t := s.trace
	out := summary{
		Window: report.Window(t), Owner: report.Owner(t), Frequency: t.Header.Frequency, End: s.window.End,
		Calls: s.calls, Density: s.density.bins[:], HasMuted: len(t.Lacks.Muted) > 0, Open: []openCall{}, Functions: make(names),
		Lost: s.bands(s.holes, s.window, float64(s.window.End)/densityBins),
	}
	var info records.Info
	if t.Info != nil {
		info = *t.Info
	}
	out.Title, out.Crashed = text(cmp.Or(info.Program, display.FileName(t.Files[0])), 100), info.Cause == records.CauseCrash

	var open []*lane
	for i := range s.lanes {
		if s.lanes[i].innermost != nil {
			open = append(open, &s.lanes[i])
		}
	}
	slices.SortStableFunc(open, func(a, b *lane) int { return cmp.Compare(b.goroutine.End, a.goroutine.End) })
	out.OpenCount = len(open)
	for _, l := range first(open, listed) {
		out.Open = append(out.Open, openCall{l.innermost, s.goroutineID(l.innermost.Lane)})
		s.name(out.Functions, l.innermost.Func)
	}

	switch {
	case info.Trigger.Function != "":
		out.Opening = s.openOnTrigger(info.Trigger)
	case out.Crashed && len(open) > 0:
		out.Opening = s.openOnCrash(open[0])
	case out.Crashed:
		out.Opening = &opening{span: span{s.window.End - s.window.End/10, s.window.End}, Seq: -1}
	case s.tagged != nil:
		out.Opening = openOn(s.tagged, "The slowest call that has a tag.")
	}
	return out
}

func (s *Server) openOnTrigger(trigger records.Trigger) *opening {
	t := s.trace
	during := span{s.time(trigger.Start), s.time(cmp.Or(trigger.End, t.End))}
	out := &opening{span: during.clip(s.window), Seq: -1}
	if !during.overlaps(s.window) {
		return nil
	}
	g := t.Goroutine(trigger.Goroutine)
	if g == nil {
		return out
	}
	var ids []uint32
	for _, id := range s.used {
		if t.Function(id).Name == trigger.Function {
			ids = append(ids, id)
		}
	}
	// Of a call that began before the window, the trace may hold only the exit.
	distance := func(c *call) uint64 {
		return min(span{c.Start, during.Start}.distance(), span{c.End, during.End}.distance())
	}
	nearer := func(best **call, c *call) {
		if c != nil && slices.Contains(ids, c.Func) && c.overlaps(during) &&
			(*best == nil || cmp.Or(cmp.Compare(distance(c), distance(*best)), slowestFirst(c, *best)) < 0) {
			*best = new(*c)
		}
	}
	parts, _ := scan(context.Background(), s.index, s.lanes[g.Index:][:1], func(k *chunk) bool { return k.overlaps(during) }, nearer) // only a context can fail it
	var best *call
	for _, part := range parts {
		nearer(&best, *part)
	}
	if out.Lane = g.Index; best != nil {
		out.Seq, out.Depth = best.Seq, best.Depth
		out.Why = fmt.Sprintf("This call passed its limit of %s and triggered the snapshot.", trigger.Limit)
		if during.Start < 0 {
			out.Why += fmt.Sprintf(" It began %s before the window.", display.Ticks(t, uint64(-during.Start)))
		}
	}
	return out
}

func (s span) distance() uint64 { return uint64(max(s.Start, s.End) - min(s.Start, s.End)) }

// openOnCrash shows the innermost open call, with what led up to it.
func (s *Server) openOnCrash(l *lane) *opening {
	out := openOn(l.innermost, "Open when the process died, in the "+report.Owner(s.trace)+" that ran last.")
	// Take in its callers for as long as it stays wide enough to read.
	const widest = 10
	least := max(out.ticks(), s.trace.Frequency()/10_000)
	width := least
	stack, _ := s.stack(l, out.Seq)
	for _, c := range stack {
		if c.ticks() <= least*widest {
			width = max(width, c.ticks())
		}
	}
	out.span = span{out.End - int64(width), out.End + int64(width/8)}
	return out
}
